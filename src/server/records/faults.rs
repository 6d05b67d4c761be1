//! What goes wrong beside the probing. Each fault is logged and counted, and stops nothing.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone, Copy)]
pub enum Cause {
    StateDir,
    Notify,
    Events,
    Api,
    Selection,
}

impl Cause {
    const ALL: [Self; 5] = [Self::StateDir, Self::Notify, Self::Events, Self::Api, Self::Selection];

    fn name(self) -> &'static str {
        match self {
            Self::StateDir => "state_dir",
            Self::Notify => "notify",
            Self::Events => "events",
            Self::Api => "api",
            Self::Selection => "selection",
        }
    }
}

#[derive(Clone)]
pub struct Faults {
    counts: Rc<RefCell<BTreeMap<&'static str, u64>>>,
    log: Rc<dyn Fn(&str)>,
}

impl Faults {
    pub fn new(log: impl Fn(&str) + 'static) -> Self {
        Self {
            counts: Rc::new(RefCell::new(Cause::ALL.map(|cause| (cause.name(), 0)).into())),
            log: Rc::new(log),
        }
    }

    pub fn note(&self, cause: Cause, message: &str) {
        *self.counts.borrow_mut().entry(cause.name()).or_default() += 1;
        (self.log)(message);
    }

    pub fn counts(&self) -> BTreeMap<&'static str, u64> {
        self.counts.borrow().clone()
    }
}
