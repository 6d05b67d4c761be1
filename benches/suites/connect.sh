# shellcheck shell=bash disable=SC2034,SC2154
: "${rounds:=7}" "${seconds:=2}"
url=$plain_url mode=connect

heading 'A new connection for each request'
compare rollcheck wrk oha
