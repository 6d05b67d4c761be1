//! Tells the user what `--label auto` chose, as a flag that they can keep.

use std::sync::Arc;

use crate::model::label::Source;
use crate::model::plan::{Plan, TargetSpec};
use crate::model::wording::some_of;
use crate::report::grouping::grouped;
use crate::terminal::console::Console;

pub struct LabelNotes {
    /// Each target with `auto`, and the last choice that was printed for it.
    targets: Vec<(Arc<TargetSpec>, Option<String>)>,
}

impl LabelNotes {
    pub fn new(plan: &Plan) -> Self {
        let is_auto = |target: &&Arc<TargetSpec>| matches!(target.request.reader.label, Source::Auto(_));
        Self { targets: plan.targets.iter().filter(is_auto).map(|target| (target.clone(), None)).collect() }
    }

    /// Prints the choices made since the last call.
    pub fn print(&mut self, console: &mut Console) {
        let notes = self.targets.iter_mut().filter_map(|(target, printed)| {
            let note = match target.request.reader.label.resolved() {
                Source::Auto(_) => return None,
                Source::None => "replies state no version, so shares are not judged: --label none".to_owned(),
                Source::Pod => "replies name their pod, whose version is the label: --label pod".to_owned(),
                source => format!("replies state their version: --label {source}"),
            };
            (printed.replace(note.clone()).as_ref() != Some(&note)).then(|| (note, target.name()))
        });
        for (note, clusters) in grouped(notes) {
            console.verbose_note(&format!("{}: {note}", some_of(clusters)));
        }
    }
}
