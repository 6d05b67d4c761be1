//! The thread on which discovery and the follower read Kubernetes.
//!
//! It is not the main thread, because credential plugins block. Discovery and following share it, because the
//! allocator keeps freed memory for its own thread: the follower's lists then take the place of discovery's.

use std::io;
use std::sync::LazyLock;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{LocalSet, spawn_local};

type Task = Box<dyn FnOnce() -> LocalBoxFuture<'static, ()> + Send>;

static TASKS: LazyLock<io::Result<mpsc::UnboundedSender<Task>>> = LazyLock::new(start_thread);

/// Starts the task, and leaves it running.
pub fn spawn(task: impl AsyncFnOnce() + Send + 'static) -> io::Result<()> {
    let tasks = TASKS.as_ref().map_err(|error| io::Error::new(error.kind(), error.to_string()))?;
    tasks.send(Box::new(|| task().boxed_local())).map_err(|_| has_died())
}

/// Runs the task, and waits for its result.
pub async fn run<T: Send + 'static>(task: impl AsyncFnOnce() -> T + Send + 'static) -> io::Result<T> {
    let (sender, result) = oneshot::channel();
    spawn(async move || _ = sender.send(task().await))?;
    result.await.map_err(|_| has_died())
}

fn start_thread() -> io::Result<mpsc::UnboundedSender<Task>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (sender, mut tasks) = mpsc::unbounded_channel::<Task>();
    std::thread::Builder::new().name("kubernetes".to_owned()).spawn(move || {
        LocalSet::new().block_on(&runtime, async {
            while let Some(task) = tasks.recv().await {
                spawn_local(task());
            }
        });
    })?;
    Ok(sender)
}

fn has_died() -> io::Error {
    io::Error::other("the thread that reads Kubernetes has died")
}
