//! How a byte stream to a cluster is opened. Proxy variables are ignored on purpose: only
//! `--proxy` says that the clients go that way too.

pub mod proxy;
mod resolver;
pub mod tcp;
pub mod tls;

use std::io;
use std::net::IpAddr;

use futures_util::future::LocalBoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::model::failure::{Fault, RequestError};
use crate::sampling::caveats::FailedLookups;

/// Opens connections for one probe. Every worker thread of the probe calls the same connector.
pub trait Connector: Send + Sync {
    /// The caller applies the request's time-out, and explains it from `progress`.
    fn connect<'a>(&'a self, progress: &'a mut Progress) -> Connecting<'a>;

    /// The lookups that have failed since the last call.
    fn take_failed_lookups(&self) -> FailedLookups {
        FailedLookups::default()
    }

    /// How many new connections a second it can open just now without falling behind.
    fn affordable_rate(&self) -> f64 {
        f64::INFINITY
    }
}

pub type Connecting<'a> = LocalBoxFuture<'a, Result<Box<dyn ByteStream>, RequestError>>;

/// The end of a stream and its errors count against the cluster, except for a [`LocalError`].
pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for S {}

/// How far a connector has got.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// The address in use, if the name has several.
    pub address: Option<IpAddr>,
    pub waiting_for: WaitingFor,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum WaitingFor {
    Dns,
    #[default]
    Server,
    /// Something on the prober's side, such as a tunnel. A time-out is then this fault.
    Local(Fault),
}

/// Inside an [`io::Error`], says that a stream broke on the prober's side.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.explanation())]
pub struct LocalError(pub Fault);

impl LocalError {
    pub fn fault_in(error: &io::Error) -> Option<Fault> {
        Some(error.get_ref()?.downcast_ref::<Self>()?.0)
    }
}
