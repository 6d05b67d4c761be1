//! Tables by label or pod have a size limit. Names that do not fit share one overflow entry.

use std::collections::BTreeMap;

use crate::model::label::{Name, OVERFLOW};

/// The key to count `name` under: itself, or the overflow key once the table is full.
pub fn place_in<V>(table: &BTreeMap<Name, V>, name: &Name, limit: usize) -> Name {
    if table.len() < limit || table.contains_key(name) { name.clone() } else { OVERFLOW.into() }
}
