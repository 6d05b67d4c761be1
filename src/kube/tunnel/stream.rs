//! One connection through a tunnel. It tells the tunnel's failures from the cluster's.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf};
use tokio::time::{Instant, sleep};

use crate::model::failure::Fault;
use crate::probe::connector::LocalError;

/// A connection that closes after a whole reply is dropped within this time, and needs no check.
const CHECK_AFTER_END: Duration = Duration::from_millis(50);

/// The stream of one port-forward, and a future that ends if it breaks, with the kubelet's words.
pub type PortForward = (DuplexStream, BoxFuture<'static, Option<String>>);

/// The pod that a tunnel leads to.
pub trait FarEnd: Clone + Send + Unpin + 'static {
    fn is_leaving(&self) -> bool;

    /// Bytes have come from it, through any tunnel.
    fn note_reply(&self);

    fn has_replied_since(&self, moment: Instant) -> bool;

    /// Whether a new tunnel to it gets through.
    fn is_reachable(&self) -> BoxFuture<'static, bool>;
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum State {
    /// Nothing has been read since the last write.
    Waiting,
    Answered,
    /// The far end has hung up. That is held back from the reader until the check is done.
    Ended,
    Broken,
}

pub struct TunnelStream<P> {
    data: DuplexStream,
    broken: BoxFuture<'static, Option<String>>,
    pod: P,
    longest_silence: Duration,
    state: State,
    /// Says whether the tunnel still works, once a silence or a hang-up puts that in doubt.
    check: Option<BoxFuture<'static, bool>>,
    reader: Waker,
}

impl<P: FarEnd> TunnelStream<P> {
    pub fn new((data, broken): PortForward, pod: P, longest_silence: Duration) -> Self {
        Self {
            data,
            broken,
            pod,
            longest_silence,
            state: State::Waiting,
            check: None,
            reader: Waker::noop().clone(),
        }
    }

    fn check_of_end(&self) -> BoxFuture<'static, bool> {
        let pod = self.pod.clone();
        sleep(CHECK_AFTER_END).then(move |()| pod.is_reachable()).boxed()
    }

    /// Replies through the pod's other tunnels are proof enough, and cost the API server nothing.
    fn check_of_silence(&self) -> BoxFuture<'static, bool> {
        let (pod, silence) = (self.pod.clone(), self.longest_silence);
        let doubted_at = Instant::now() + silence;
        let check = async move {
            sleep(2 * silence).await;
            pod.has_replied_since(doubted_at) || pod.is_reachable().await || pod.has_replied_since(doubted_at)
        };
        check.boxed()
    }

    fn fail<T>(&mut self) -> Poll<io::Result<T>> {
        self.state = State::Broken;
        self.reader.wake_by_ref();
        Poll::Ready(Err(io::Error::other(LocalError(Fault::Tunnel))))
    }
}

impl<P: FarEnd> AsyncRead for TunnelStream<P> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        this.reader.clone_from(cx.waker());
        let room = buffer.remaining();
        if matches!(this.state, State::Waiting | State::Answered)
            && Pin::new(&mut this.data).poll_read(cx, buffer)?.is_ready()
        {
            if buffer.remaining() < room {
                (this.state, this.check) = (State::Answered, None);
                this.pod.note_reply();
                return Poll::Ready(Ok(()));
            }
            (this.state, this.check) = (State::Ended, Some(this.check_of_end()));
        }
        if this.state == State::Broken || this.broken.poll_unpin(cx).is_ready() {
            return this.fail();
        }
        if let Some(check) = &mut this.check {
            let works = ready!(check.poll_unpin(cx));
            this.check = None;
            if !works || this.state == State::Ended && this.pod.is_leaving() {
                return this.fail();
            }
        }
        if this.state == State::Ended { Poll::Ready(Ok(())) } else { Poll::Pending }
    }
}

impl<P: FarEnd> AsyncWrite for TunnelStream<P> {
    /// A request that is refused here was never sent, so the prober sends it on a new connection. That
    /// is how traffic moves off a pod that is leaving.
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        match this.state {
            State::Ended | State::Broken => return this.fail(),
            State::Answered if this.pod.is_leaving() => return this.fail(),
            State::Waiting | State::Answered => {}
        }
        let Ok(length) = ready!(Pin::new(&mut this.data).poll_write(cx, bytes)) else { return this.fail() };
        this.state = State::Waiting;
        if this.check.is_none() {
            this.check = Some(this.check_of_silence());
            // Wake the reader, because it polls the check.
            this.reader.wake_by_ref();
        }
        Poll::Ready(Ok(length))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.data).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.data).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[derive(Clone, Copy)]
    enum Pod {
        Working,
        Leaving,
        Unreachable,
        /// The pod's open tunnels work, but no new one gets through.
        OnlyReplying,
    }

    impl FarEnd for Pod {
        fn is_leaving(&self) -> bool {
            matches!(self, Self::Leaving)
        }

        fn note_reply(&self) {}

        fn has_replied_since(&self, _: Instant) -> bool {
            matches!(self, Self::OnlyReplying)
        }

        fn is_reachable(&self) -> BoxFuture<'static, bool> {
            ready(matches!(self, Self::Working | Self::Leaving)).boxed()
        }
    }

    /// Opens a tunnel and writes one request. Returns our end and the far end.
    async fn asked(
        pod: Pod,
        broken: BoxFuture<'static, Option<String>>,
    ) -> (TunnelStream<Pod>, DuplexStream) {
        let (near, far) = tokio::io::duplex(64);
        let mut stream = TunnelStream::new((near, broken), pod, Duration::ZERO);
        stream.write_all(b"request").await.unwrap();
        (stream, far)
    }

    async fn read(stream: &mut TunnelStream<Pod>) -> Result<usize, Option<Fault>> {
        stream.read(&mut [0; 64]).await.map_err(|error| LocalError::fault_in(&error))
    }

    const OURS: Result<usize, Option<Fault>> = Err(Some(Fault::Tunnel));

    #[tokio::test]
    async fn a_hang_up_is_the_clusters_only_if_the_pod_is_still_there() {
        for (pod, expected) in [(Pod::Working, Ok(0)), (Pod::Leaving, OURS), (Pod::Unreachable, OURS)] {
            let (mut stream, far) = asked(pod, pending().boxed()).await;
            drop(far);
            assert_eq!(read(&mut stream).await, expected);
        }
    }

    #[tokio::test]
    async fn a_silence_is_ours_if_no_new_tunnel_gets_through() {
        let (mut stream, _far) = asked(Pod::Unreachable, pending().boxed()).await;
        assert_eq!(read(&mut stream).await, OURS);
    }

    #[tokio::test]
    async fn a_silence_is_the_clusters_while_the_pod_replies_through_other_tunnels() {
        let (stream, _far) = asked(Pod::OnlyReplying, pending().boxed()).await;
        assert!(stream.check_of_silence().await);
    }

    #[tokio::test]
    async fn a_break_is_ours_but_loses_no_reply_that_came_before_it() {
        let (mut stream, mut far) = asked(Pod::Working, ready(None).boxed()).await;
        far.write_all(b"reply").await.unwrap();
        assert_eq!([read(&mut stream).await, read(&mut stream).await], [Ok(5), OURS]);
    }

    #[tokio::test]
    async fn a_pod_that_is_leaving_finishes_its_reply_and_gets_no_new_request() {
        let (mut stream, mut far) = asked(Pod::Leaving, pending().boxed()).await;
        far.write_all(b"reply").await.unwrap();
        assert_eq!(read(&mut stream).await, Ok(5));
        assert!(stream.write(b"request").await.is_err());
    }
}
