//! Spreading jobs over threads, each with drivers of its own, so that the results are those of
//! running the jobs in order on one.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};

use super::sides::Sides;

type Task = Box<dyn FnOnce(&mut Sides<'_>) + Send>;

/// Another thread's share of the work.
pub struct Tasks(Receiver<Task>);

impl Tasks {
    /// Works until the pool is dropped.
    pub fn serve(self, sides: &mut Sides<'_>) {
        self.0.into_iter().for_each(|task| task(sides));
    }
}

pub struct Pool<'a> {
    /// This thread's.
    pub sides: Sides<'a>,
    helpers: Vec<Sender<Task>>,
}

impl<'a> Pool<'a> {
    pub fn new(sides: Sides<'a>) -> Self {
        Self { sides, helpers: Vec::new() }
    }

    pub fn add_helper(&mut self) -> Tasks {
        let (sender, receiver) = mpsc::channel();
        self.helpers.push(sender);
        Tasks(receiver)
    }

    /// Gives each job's result in order, up to and with the first that breaks.
    pub fn map<J: Send + Sync + 'static, R: Send + 'static>(
        &mut self,
        jobs: Vec<J>,
        work: impl Fn(&mut Sides<'_>, &J) -> ControlFlow<R, R> + Send + Sync + 'static,
    ) -> Vec<R> {
        let (side, next, end) =
            (self.sides.side, AtomicUsize::new(0), AtomicUsize::new(jobs.len()));
        let take_jobs = Arc::new(move |sides: &mut Sides<'_>| {
            sides.side = side;
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let numbers = numbers.take_while(|&number| number < end.load(Ordering::Relaxed));
            let results = numbers.map(|number| {
                let result = work(sides, &jobs[number]);
                if result.is_break() {
                    end.fetch_min(number, Ordering::Relaxed);
                }
                (number, result)
            });
            results.collect::<Vec<_>>()
        });
        let (sender, receiver) = mpsc::channel();
        for helper in &self.helpers {
            let (take_jobs, sender) = (Arc::clone(&take_jobs), sender.clone());
            // A helper that could not load its drivers has gone, and takes no job.
            let _ = helper.send(Box::new(move |sides| drop(sender.send(take_jobs(sides)))));
        }
        drop(sender);
        let mut results = take_jobs(&mut self.sides);
        results.extend(receiver.into_iter().flatten());
        results.sort_unstable_by_key(|(number, _)| *number);
        let last = results.iter().position(|(_, result)| result.is_break());
        results.truncate(last.map_or(usize::MAX, |last| last + 1));
        let value = |(_, result)| match result {
            ControlFlow::Continue(value) | ControlFlow::Break(value) => value,
        };
        results.into_iter().map(value).collect()
    }
}
