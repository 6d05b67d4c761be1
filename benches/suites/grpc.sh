# shellcheck shell=bash disable=SC2034,SC2154
: "${rounds:=7}" "${seconds:=3}"
mode=grpc
need h2load node
# A health request that names no service: an empty message in its frame.
head -c 5 /dev/zero >"$work/grpc-request"

heading 'gRPC health checks that nginx answers; h2load has 16 streams on each of 4 connections'
url=${http2_url%/info}
compare rollcheck h2load

# Node.js writes all that it has for a connection at once, so what a client does outside the kernel weighs more.
heading 'The same, answered by Node.js'
start_node_grpc
url=$node_grpc_url rounds=$(((rounds + 1) / 2))
compare rollcheck h2load
