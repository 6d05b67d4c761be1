//! hyper's client is the reference for how a reply is read.

use std::future::pending;

use http_body_util::{BodyExt, Empty};
use hyper::Request;
use hyper::client::conn::http1::Builder;
use hyper::{HeaderMap, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncWriteExt, DuplexStream};

use super::*;
use crate::fuzz::{fuzz, mutation};
use crate::probe::response::Collector;

const WHOLE_REPLIES: [&str; 12] = [
    "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nX-Version: v1\r\n\r\nhello",
    "HTTP/1.1 200\nContent-Length: 2, 2\ncontent-length: 2\n\nhi",
    "HTTP/1.1 200 OK\r\nX-Folded: a\r\n\t b\r\nX-Spaced : c\r\nno colon\r\nContent-Length: 0\r\n\r\n",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\nA;x=y\r\n0123456789\r\n0\r\n\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: gzip, Chunked\r\n\r\n02 \r\nhi\r\n0\r\n\r\n",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nX-Version: v2\r\n\r\n",
    "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\na",
    "HTTP/1.1 204 No Content\r\nContent-Length: 9\r\n\r\n",
    "HTTP/1.1 304 Not Modified\r\nTransfer-Encoding: chunked\r\n\r\n",
    "HTTP/1.1 503 Unavailable\r\nConnection: close\r\nContent-Length: 4\r\n\r\nbusy",
    "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 2\r\n\r\nhi",
    "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi",
];
const UNFRAMED_REPLIES: [&str; 2] = [
    "HTTP/1.1 200 OK\r\n\r\nhello",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\nContent-Length: 1\r\n\r\nhello",
];

/// The headers have the trailers after them.
type Reply = (StatusCode, HeaderMap, Bytes);

/// hyper hides a `Content-Length` that is overruled. The body shows how each reader took it.
fn comparable(status: StatusCode, mut headers: HeaderMap, body: Bytes) -> Reply {
    headers.remove("content-length");
    (status, headers, body)
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(work)
}

async fn read_head(server: &mut DuplexStream) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(server.read_u8().await.unwrap().into());
    }
    head
}

/// The server answers each request with the next reply, so many bytes at a time, and then closes.
fn against<T>(replies: &[&str], piece_bytes: usize, client: impl AsyncFnOnce(DuplexStream) -> T) -> T {
    let (stream, mut server) = tokio::io::duplex(piece_bytes);
    let serving = async {
        for reply in replies {
            read_head(&mut server).await;
            let _ = server.write_all(reply.as_bytes()).await;
        }
        server.shutdown().await.unwrap();
        pending().await
    };
    block_on(async {
        tokio::select! {
            biased;
            result = client(stream) => result,
            never = serving => never,
        }
    })
}

fn open(stream: DuplexStream) -> Http1 {
    Http1::new(ObservedStream::new(Box::new(stream), None, Default::default()))
}

async fn exchange(http1: &mut Http1, request: &Request<Bytes>) -> Result<Reply, Error> {
    let mut collector = Collector::new(http1.send(&Encoded::new(request)).await?, usize::MAX);
    while let Some(frame) = http1.next_frame().await? {
        collector.add(frame);
    }
    let response = collector.finish();
    let headers =
        response.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.try_into().unwrap()));
    Ok(comparable(response.status, headers.collect(), response.body))
}

fn read(reply: &str, piece_bytes: usize) -> Result<Reply, Error> {
    against(&[reply], piece_bytes, async |stream| exchange(&mut open(stream), &Request::default()).await)
}

fn read_with_hyper(reply: &str) -> hyper::Result<Reply> {
    against(&[reply], 1 << 16, async |stream| {
        let (mut sender, connection) = Builder::new()
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .handshake(TokioIo::new(stream))
            .await?;
        let replying = sender.send_request(Request::<Empty<Bytes>>::default());
        tokio::spawn(connection);
        let (mut head, body) = replying.await?.into_parts();
        let body = body.collect().await?;
        for (name, value) in body.trailers().into_iter().flatten() {
            head.headers.append(name, value.clone());
        }
        Ok(comparable(head.status, head.headers, body.to_bytes()))
    })
}

#[test]
fn a_reply_is_read_as_hyper_reads_it_however_it_is_split() {
    for reply in WHOLE_REPLIES.into_iter().chain(UNFRAMED_REPLIES) {
        let expected = read_with_hyper(reply).unwrap();
        for piece_bytes in 1..=reply.len() {
            assert_eq!(read(reply, piece_bytes).unwrap(), expected, "{reply:?} in pieces of {piece_bytes}");
        }
    }
}

#[test]
fn a_reply_that_is_cut_anywhere_is_an_error() {
    for reply in WHOLE_REPLIES {
        for cut in (0..reply.len()).map(|length| &reply[..length]) {
            assert!(matches!(read(cut, 4096), Err(Error::Ended)), "{cut:?}");
        }
    }
}

#[test]
fn a_connection_is_used_again_only_if_the_server_keeps_it_and_has_sent_no_more() {
    for (reply, is_reusable) in [
        ("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\na", true),
        ("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nab", false),
        ("HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: upgrade, Close\r\n\r\n", false),
        ("HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", false),
        ("HTTP/1.0 200 OK\r\nContent-Length: 0\r\nConnection: keep-alive\r\n\r\n", true),
        ("HTTP/1.1 200 OK\r\n\r\na", false),
    ] {
        let found = against(&[reply], 4096, async |stream| {
            let mut http1 = open(stream);
            exchange(&mut http1, &Request::default()).await.unwrap();
            http1.is_reusable()
        });
        assert_eq!(found, is_reusable, "{reply:?}");
    }
}

#[test]
fn each_reply_on_a_connection_is_read_as_it_would_be_alone() {
    let [v1, v2] = ["v1", "v2"].map(|label| WHOLE_REPLIES[0].replace("v1", label));
    let other_trailer = WHOLE_REPLIES[5].replace("v2", "v3");
    let mut replies = vec![v1.as_str(), &v1, &v2, &v1, WHOLE_REPLIES[5], &other_trailer];
    replies.extend(&WHOLE_REPLIES[..9]);
    let expected: Vec<_> = replies.iter().map(|reply| read(reply, 4096).unwrap()).collect();
    against(&replies, 4096, async |stream| {
        let mut http1 = open(stream);
        for expected in expected {
            assert_eq!(exchange(&mut http1, &Request::default()).await.unwrap(), expected);
        }
    });
}

#[test]
fn a_server_may_answer_while_a_large_body_is_being_sent() {
    let request =
        Request::post("/orders?a=b").header("x-my-token", "t").body(vec![7; 100_000].into()).unwrap();
    let (stream, mut server) = tokio::io::duplex(64);
    let echoing = async {
        assert_eq!(read_head(&mut server).await, "POST /orders?a=b HTTP/1.1\r\nX-My-Token: t\r\n\r\n");
        server.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n").await.unwrap();
        let (reader, mut writer) = tokio::io::split(server);
        tokio::io::copy(&mut reader.take(100_000), &mut writer).await.unwrap();
    };
    let mut http1 = open(stream);
    let (reply, ()) = block_on(async { tokio::join!(exchange(&mut http1, &request), echoing) });
    assert_eq!(reply.unwrap().2, request.body());
}

mod fuzz {
    use super::*;

    /// Chunks in HTTP/1.0, after a coding whose name is not ASCII, or with a bare line feed in their trailers.
    fn has_chunks_that_hyper_refuses(reply: &str, headers: &HeaderMap) -> bool {
        let trailers = reply.split_once("\r\n0").unwrap_or_default().1;
        let is_odd = reply.contains("HTTP/1.0") || trailers.replace("\r\n", "").contains('\n');
        headers.get_all("transfer-encoding").iter().any(|coding| is_odd || coding.to_str().is_err())
    }

    #[test]
    fn no_damaged_reply_is_read_that_hyper_refuses_or_reads_otherwise() {
        let seeds = WHOLE_REPLIES.into_iter().chain(UNFRAMED_REPLIES).map(String::from).collect();
        let words =
            "\r\n \r\n\r\n \r 0\r\n chunked Transfer-Encoding: Content-Length: 1.0 204 100 ffffffffffffffff";
        fuzz(3000, seeds, mutation::of_text(words), |reply| {
            let (whole, in_pieces) = (read(reply, 1 << 16), read(reply, 7));
            assert_eq!(whole.as_ref().ok(), in_pieces.as_ref().ok());
            let whole = whole.map_err(|error| error.to_string())?;
            if !has_chunks_that_hyper_refuses(reply, &whole.1) {
                assert_eq!(whole, read_with_hyper(reply).unwrap());
            }
            Ok(format!("{} {:?}", whole.0, whole.1.keys().collect::<Vec<_>>()))
        });
    }
}
