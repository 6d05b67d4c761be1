# shellcheck shell=bash disable=SC2034,SC2154
# Replies that do not state their length.
: "${rounds:=7}" "${seconds:=3}"
url=${plain_url%/info}/chunked

heading 'Chunked replies'
compare rollcheck wrk oha
