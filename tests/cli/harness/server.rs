//! A scriptable HTTP/1.1 server on a free loopback port, with a thread for each open connection.

use std::io::BufReader;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use tokio::net::TcpSocket;

use super::http::Message;
use super::{Reply, ms, wait_until};

#[derive(Clone, Debug)]
pub struct Request {
    pub message: Message,
    /// Among all the server's requests, from 0.
    pub number: usize,
    /// Which connection brought it, from 0.
    pub connection: usize,
    /// Whether that connection had brought another before.
    pub reused: bool,
}

pub struct Server {
    pub address: SocketAddr,
    state: Arc<State>,
}

struct State {
    answer: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    stopped: AtomicBool,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start_on("127.0.0.1:0", answer)
    }

    pub fn labelled(label: &'static str) -> Self {
        Self::start(move |_| Reply::labelled(label))
    }

    pub fn start_on(address: &str, answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let state = State { answer: Box::new(answer), requests: Mutex::default(), stopped: false.into() };
        let server = Self { address: listener.local_addr().unwrap(), state: Arc::new(state) };
        let state = Arc::clone(&server.state);
        thread::spawn(move || state.accept_on(&listener));
        server
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    pub fn count(&self) -> u64 {
        self.state.requests.lock().unwrap().len() as u64
    }

    /// Waits for that many more requests, and gives up only when they stop coming.
    #[track_caller]
    pub fn wait_for_more(&self, requests: u64) {
        let goal = self.count() + requests;
        while let Some(seen) = Some(self.count()).filter(|&seen| seen < goal) {
            wait_until("another request", || self.count() > seen);
        }
    }

    /// Waits for that many more requests, or until a second has brought none.
    pub fn wait_for_more_or_a_pause(&self, requests: u64) {
        let goal = self.count() + requests;
        while let Some(seen) = Some(self.count()).filter(|&seen| seen < goal) {
            thread::sleep(ms(1000));
            if self.count() == seen {
                return;
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::SeqCst);
        let _wakes_the_listener = TcpStream::connect(self.address);
    }
}

impl State {
    /// Reuses idle threads. Starting one for each of a thousand connections a second stalls the whole process.
    fn accept_on(self: Arc<Self>, listener: &TcpListener) {
        let (hand_over, waiting) = mpsc::channel();
        let (waiting, idle) = (Arc::new(Mutex::new(waiting)), Arc::new(AtomicUsize::new(0)));
        let streams = listener.incoming().take_while(|_| !self.stopped.load(Ordering::SeqCst));
        for numbered in streams.flatten().enumerate() {
            hand_over.send(numbered).unwrap();
            if idle.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |idle| idle.checked_sub(1)).is_ok() {
                continue;
            }
            let (state, waiting, idle) = (self.clone(), waiting.clone(), idle.clone());
            thread::spawn(move || {
                let next = || waiting.lock().unwrap().recv();
                while let Ok((connection, stream)) = next() {
                    state.serve_connection(connection, stream);
                    idle.fetch_add(1, Ordering::SeqCst);
                }
            });
        }
    }

    fn serve_connection(&self, connection: usize, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let mut stream = BufReader::new(stream);
        let mut reused = false;
        while let Some(message) = Message::read(&mut stream) {
            let mut requests = self.requests.lock().unwrap();
            let request = Request { message, number: requests.len(), connection, reused };
            requests.push(request.clone());
            drop(requests);
            if (self.answer)(&request).send(stream.get_mut()).is_err() {
                return;
            }
            reused = true;
        }
    }
}

/// A port that is bound but not listening: it refuses connections, and no other test is given it.
/// A program that sets `SO_REUSEADDR`, as nginx and HAProxy do, can still listen on it.
pub struct ReservedPort(TcpSocket);

impl ReservedPort {
    pub fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }
}
