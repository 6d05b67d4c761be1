# shellcheck shell=bash disable=SC2034,SC2154
: "${rounds:=7}" "${seconds:=3}"
url=$http2_url mode=http2
need h2load

heading 'HTTP/2 without TLS; h2load has 16 streams on each of 4 connections'
compare rollcheck h2load oha
