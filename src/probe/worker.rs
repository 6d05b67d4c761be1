//! One probing thread: a single-threaded runtime with a shard for each of its targets.

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::{mpsc, oneshot};

use super::assignment::Assignment;
use super::client::Client;
use super::clock::{Clock, WakingClock};
use super::shard::Shard;
use super::tasks::Tasks;
use crate::model::plan::{ByTarget, Load, TargetId};
use crate::sampling::batch::Batch;
use crate::sampling::demand::{Demand, Stage};

/// At `--rate max`, waking for each reply costs more CPU than reading it. So an idle thread first sleeps this
/// long, and then reads all that has come. That adds to each latency, which at that rate is mostly queueing.
const TIME_TO_GATHER_REPLIES: Duration = Duration::from_micros(100);
/// With fewer connections, the server would run out of requests during that sleep.
const LEAST_CONNECTIONS_TO_GATHER: usize = 32;

pub enum WorkerMessage {
    Add(Arc<Client>, Assignment),
    /// Requests in flight run to their end, but are not counted.
    Remove(TargetId),
    /// Hand over one batch for each assignment. Each then follows its demand.
    Collect(Arc<ByTarget<Demand>>, Stage, oneshot::Sender<Vec<(TargetId, Batch)>>),
    Stop,
    #[cfg(test)]
    Panic,
}

/// The thread ends when the returned sender is dropped, or when one of its tasks panics.
pub fn spawn(clock: Clock) -> io::Result<mpsc::UnboundedSender<WorkerMessage>> {
    let (sender, messages) = mpsc::unbounded_channel();
    let (report_failure, failure_to_start) = std::sync::mpsc::channel();
    std::thread::Builder::new().name("probe".to_owned()).spawn(move || {
        let gathers_replies = Arc::new(AtomicBool::new(false));
        let when_idle = {
            let gathers_replies = gathers_replies.clone();
            move || {
                if gathers_replies.load(Ordering::Relaxed) {
                    std::thread::sleep(TIME_TO_GATHER_REPLIES);
                }
            }
        };
        let mut builder = Builder::new_current_thread();
        // Not a `LocalSet`, which costs a system call whenever a socket wakes one of its tasks.
        match builder.enable_io().enable_time().on_thread_park(when_idle).build_local(LocalOptions::default())
        {
            Ok(runtime) => {
                drop(report_failure);
                runtime.block_on(work(clock, messages, &gathers_replies));
                runtime.shutdown_background();
            }
            Err(error) => _ = report_failure.send(error),
        }
    })?;
    failure_to_start.recv().map_or(Ok(sender), Err)
}

async fn work(
    clock: Clock,
    mut messages: mpsc::UnboundedReceiver<WorkerMessage>,
    gathers_replies: &AtomicBool,
) {
    let (clock, tasks) = (Rc::new(WakingClock::new(clock)), Tasks::default());
    let (mut shards, mut loads) = (ByTarget::<Rc<Shard>>::new(), ByTarget::new());
    loop {
        gathers_replies.store(may_gather_replies(loads.values()), Ordering::Relaxed);
        // A shard mostly wakes often enough anyway, so this costs less than a timer.
        shards.values().take(1).for_each(|first| first.reads_the_clock.set(true));
        tokio::select! {
            message = messages.recv() => match message {
                Some(WorkerMessage::Add(client, assignment)) => {
                    let id = client.target.id.clone();
                    loads.insert(id.clone(), assignment.load);
                    let shard = Shard::new(client, assignment, clock.clone(), &tasks);
                    tasks.spawn(shard.clone().dispatch());
                    shards.insert(id, shard);
                }
                Some(WorkerMessage::Remove(id)) => {
                    loads.shift_remove(&id);
                    shards.shift_remove(&id).iter().for_each(|shard| shard.stop());
                }
                Some(WorkerMessage::Collect(demands, stage, answer)) => {
                    let batches = shards.iter().map(|(id, shard)| (id.clone(), shard.take_batch(demands[id], stage)));
                    let _ = answer.send(batches.collect());
                }
                Some(WorkerMessage::Stop) => shards.values().for_each(|shard| shard.stop()),
                #[cfg(test)]
                Some(WorkerMessage::Panic) => tasks.spawn(async { panic!("as ordered") }),
                None => return,
            },
            () = tasks.panicked() => return,
        }
    }
}

/// The sleep would add to the latencies of a paced target on the same thread.
fn may_gather_replies<'a>(mut loads: impl Iterator<Item = &'a Load> + Clone) -> bool {
    loads.clone().all(|load| load.rate.is_none())
        && loads.any(|load| load.connections >= LEAST_CONNECTIONS_TO_GATHER)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::tests::plan;

    #[test]
    fn a_thread_gathers_replies_only_while_all_its_targets_are_at_the_highest_rate() {
        let paced = plan("{clusters: {a: 1}, connections: 64, steps: [{name: a}]}").targets[0].load;
        let unpaced = Load { rate: None, ..paced };
        let gathers = |loads: &[Load]| may_gather_replies(loads.iter());
        assert!(gathers(&[unpaced]));
        assert!(!gathers(&[unpaced, paced]) && !gathers(&[]));
        assert!(!gathers(&[Load { connections: 4, ..unpaced }]));
    }
}
