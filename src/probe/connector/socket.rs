//! Opens one TCP connection, for a client that writes first.

use std::io;
use std::net::SocketAddr;

use tokio::net::{TcpSocket, TcpStream};

pub async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_nodelay(true)?;
    #[cfg(target_os = "linux")]
    linux::acknowledge_with_first_write(&socket);
    socket.connect(address).await
}

#[cfg(target_os = "linux")]
mod linux {
    use nix::sys::socket::setsockopt;
    use nix::{libc, setsockopt_impl, sockopt_impl};

    use super::TcpSocket;

    sockopt_impl!(DeferAccept, SetOnly, libc::IPPROTO_TCP, libc::TCP_DEFER_ACCEPT, bool);

    /// Lets the request carry the handshake's last ACK, which spares both sides a packet.
    ///
    /// Turning `TCP_QUICKACK` off would do that too, but would also delay the ACK of a reply's head. A server
    /// that waits for it before it sends the body would then seem 40 ms slower than it is to other clients.
    pub fn acknowledge_with_first_write(socket: &TcpSocket) {
        // Some sandboxes lack the option, and connections work without it.
        let _ = setsockopt(socket, DeferAccept, &true);
    }
}
