# shellcheck shell=bash disable=SC2034,SC2154
# rollcheck keeps opening connections for evidence, so it alone goes on paying for handshakes.
: "${rounds:=7}" "${seconds:=3}"
url=$tls_url

heading 'TLS 1.3'
compare rollcheck wrk h2load oha
