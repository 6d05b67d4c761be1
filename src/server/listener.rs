//! A small HTTP server that bounds the number, size and time of the requests that it takes.

use std::cell::Cell;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;
use tokio::time::{Instant, timeout_at};

const MOST_CONNECTIONS: usize = 256;
const MOST_HEAD_BYTES: usize = 16 << 10;
const MOST_BODY_BYTES: usize = 64 << 10;
const LONGEST_HEAD: Duration = Duration::from_secs(3);
/// The time limit for an exchange, not counting the route's own time. It equals the default time-out of
/// Flagger and Argo Rollouts.
const LONGEST_EXCHANGE: Duration = Duration::from_secs(10);
const ACCEPT_AGAIN_AFTER: Duration = Duration::from_millis(50);

pub type Response = hyper::Response<String>;
/// A route's future response. It is dropped if the caller disconnects first.
pub type Answer = Pin<Box<dyn Future<Output = Response>>>;

pub fn at_once(response: Response) -> Answer {
    Box::pin(std::future::ready(response))
}

pub fn response(status: StatusCode, content_type: &'static str, body: impl Into<String>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

pub fn text(status: StatusCode, line: &str) -> Response {
    response(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

pub async fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let explain =
        |error: io::Error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"));
    TcpListener::bind(address).await.map_err(explain)
}

/// Waits out a lack of descriptors, and connections that are gone before they are taken.
pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(_) => tokio::time::sleep(ACCEPT_AGAIN_AFTER).await,
        }
    }
}

pub async fn serve(listener: TcpListener, route: impl Fn(&Parts, &[u8]) -> Answer + 'static) {
    let (route, places) = (Rc::new(route), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    while let Ok(place) = places.clone().acquire_owned().await {
        let (stream, route) = (accept(&listener).await, route.clone());
        spawn_local(async move {
            let mut builder = http1::Builder::new();
            builder
                .keep_alive(false)
                .max_buf_size(MOST_HEAD_BYTES)
                .timer(TokioTimer::new())
                .header_read_timeout(LONGEST_HEAD);
            let deadline = Cell::new(Some(Instant::now() + LONGEST_EXCHANGE));
            let service = service_fn(|request| answer(request, &*route, &deadline));
            let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
            let next_deadline = || deadline.get().unwrap_or_else(|| Instant::now() + LONGEST_EXCHANGE);
            while timeout_at(next_deadline(), &mut connection).await.is_err()
                && next_deadline() > Instant::now()
            {}
            drop(place);
        });
    }
}

/// The connection has no `deadline` while the route holds its answer.
async fn answer(
    request: Request<Incoming>,
    route: &impl Fn(&Parts, &[u8]) -> Answer,
    deadline: &Cell<Option<Instant>>,
) -> Result<Response, Infallible> {
    let (head, body) = request.into_parts();
    Ok(match Limited::new(body, MOST_BODY_BYTES).collect().await {
        Ok(body) => {
            let (paused, began) = (deadline.take(), Instant::now());
            let response = route(&head, &body.to_bytes()).await;
            deadline.set(paused.map(|deadline| deadline + began.elapsed()));
            response
        }
        Err(error) if error.is::<LengthLimitError>() => {
            text(StatusCode::PAYLOAD_TOO_LARGE, "the body is over 64 KiB")
        }
        Err(_) => text(StatusCode::BAD_REQUEST, "the body cannot be read"),
    })
}
