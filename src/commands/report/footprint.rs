//! About how much memory stored reports will take, found in one pass that keeps none of them.
//!
//! A file's size says little: `{}` is a whole cluster, and some of what is rendered grows with the product
//! of two counts. The figures here are measured peaks, rounded up.

use std::collections::HashSet;
use std::fmt;
use std::hash::BuildHasher;

use serde::Deserializer;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::model::limits;
use crate::model::plan::Format;
use crate::report::{Cluster, Event, Label, Pod, Step};

/// Labels and events are buffered whole while they are parsed. A full histogram has a tenth of this.
const MOST_VALUES_BUFFERED: u64 = 100_000;
/// A merged history, or that of a whole release, can have this many slots however few its parts have.
const SLOTS_WHEN_JOINED: u64 = 1024;
const CHART_COLUMNS: u64 = 160;
/// For one label in one column of a chart.
const BYTES_PER_POINT: u64 = 70;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "it would take more than the limit of {} MiB of memory; merge fewer reports, or ask for no HTML or metrics",
        limits::REPORT_MEMORY >> 20
    )]
    TooLarge,
    #[error("it is not a valid rollcheck report: {0}")]
    Malformed(serde_json::Error),
}

/// A member of a list, or of a map whose keys are names.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Item {
    Step,
    Cluster,
    Label,
    Event,
    Prober,
    Shift,
    /// Any other small object, such as a pod.
    Record,
    /// One label's counts over time.
    Series,
    Sentence,
    /// A number under a name.
    Entry,
    Bucket,
    Number,
    ErrorsInSlot,
    /// serde takes a list for an object's fields in order, so what a misplaced list holds could be anything.
    Anything,
}

impl Item {
    fn under(key: &str) -> Option<Self> {
        Some(match key {
            "steps" => Self::Step,
            "clusters" => Self::Cluster,
            "labels" => Self::Label,
            "timeline" => Self::Event,
            "probers" => Self::Prober,
            "shifts" => Self::Shift,
            "pods" | "replicas" | "stretches" | "hints" | "error_examples" | "slowdown" => Self::Record,
            "replies" | "latency_us" | "label_errors" => Self::Series,
            "errors_by_kind" | "errors_by_status" | "kinds" | "ready" | "expected" => Self::Entry,
            "histogram_us" | "timeouts_us" => Self::Bucket,
            "interval" | "error_rate_interval" | "converged_ms" => Self::Number,
            "errors" => Self::ErrorsInSlot,
            "patch" => Self::Anything,
            _ => return None,
        })
    }

    /// The item's bytes in the report's types, while any format is written, and in HTML beyond that.
    fn bytes(self) -> [u64; 3] {
        let (held, written, drawn) = match self {
            Self::Step => (size_of::<Step>(), 2200, 0),
            Self::Cluster => (size_of::<Cluster>(), 4000, 0),
            Self::Label => (size_of::<Label>(), 1400, 1000),
            Self::Event => (size_of::<Event>(), 600, 200),
            Self::Prober | Self::Shift | Self::Record => (size_of::<Pod>(), 700, 300),
            Self::Series => (size_of::<Vec<u64>>(), 100, 1500),
            Self::Sentence => (size_of::<String>(), 500, 0),
            Self::Entry => (size_of::<u64>(), 150, 0),
            Self::Bucket => (size_of::<(u32, u64)>(), 10, 0),
            Self::Number | Self::ErrorsInSlot => (size_of::<u64>(), 0, 0),
            Self::Anything => (30_000, 30_000, 0),
        };
        [held as u64, written, drawn]
    }
}

#[derive(Default)]
pub struct Footprint {
    is_merge: bool,
    has_html: bool,
    has_metrics: bool,
    text: u64,
    held: u64,
    written: u64,
    drawn: u64,
    /// By [`Item`].
    counts: [u64; Item::Anything as usize + 1],
    values: u64,
    most_clusters_in_a_step: u64,
    /// The number of slots in the latest history.
    slots: u64,
    /// Names are repeated beside what belongs to them, and one wide cell widens its column.
    longest_name: u64,
    /// Hashes of the names of steps and clusters, and of the labels in histories.
    names: HashSet<u64>,
    charted_labels: HashSet<u64>,
}

impl Footprint {
    pub fn new(formats: &[Format], is_merge: bool) -> Self {
        let [has_html, has_metrics] = [Format::Html, Format::Metrics].map(|format| formats.contains(&format));
        Self { is_merge, has_html, has_metrics, ..Self::default() }
    }

    /// Text that is not JSON is left for the parser to explain, which builds nothing from it.
    pub fn add(&mut self, json: &str) -> Result<(), Refusal> {
        self.text += json.len() as u64;
        match Walk(self, Place::Field).deserialize(&mut serde_json::Deserializer::from_str(json)) {
            _ if self.is_too_large() => Err(Refusal::TooLarge),
            Err(error) if serde_json::from_str::<IgnoredAny>(json).is_ok() => Err(Refusal::Malformed(error)),
            _ => Ok(()),
        }
    }

    /// At the peak. Where a product of counts takes time and no memory, it is charged all the same.
    pub fn bytes(&self) -> u64 {
        let count = |item: Item| self.counts[item as usize];
        let [steps, clusters, labels, series] =
            [Item::Step, Item::Cluster, Item::Label, Item::Series].map(count);
        let named = clusters + labels + count(Item::Record) + count(Item::Sentence);
        let mut written = self.written + 3 * self.longest_name * named;
        let searches = 2 * self.most_clusters_in_a_step * (clusters + labels + count(Item::Event));
        let mut held = self.held;
        if self.is_merge {
            held = 2 * held + series * SLOTS_WHEN_JOINED * 8 + 200 * steps * count(Item::Prober);
            written += series * SLOTS_WHEN_JOINED * 6 + searches;
        }
        let (mut html, mut metrics) = (0, 0);
        if self.has_html {
            let names = self.names.len() as u64;
            let lines = series.min(names * self.charted_labels.len() as u64);
            let markers = names.min(clusters) * (100 * steps + 600 * self.longest_name);
            let release = lines * (CHART_COLUMNS * BYTES_PER_POINT + SLOTS_WHEN_JOINED * 8) + markers;
            html = self.drawn + searches + if steps > 1 { release } else { 0 };
        }
        if self.has_metrics {
            let pages = labels + 2 * self.most_clusters_in_a_step;
            metrics =
                pages * 5000 + (labels + self.most_clusters_in_a_step) * 100 * self.longest_name + searches;
        }
        // The parser holds a file twice, as bytes and as text.
        held + (2 * self.text).max(written + html).max(metrics)
    }

    fn is_too_large(&self) -> bool {
        self.bytes() > limits::REPORT_MEMORY
    }

    /// The `number`th of its list or map, from 1. Both grow in steps, and have room to spare.
    fn add_item<E: de::Error>(&mut self, item: Item, number: u64, is_named: bool) -> Result<(), E> {
        let [size, written, drawn] = item.bytes();
        let room = |count: u64| match count {
            0 => 0,
            _ if is_named => (2 * count).max(11) * (size + size_of::<String>() as u64),
            _ => count.next_power_of_two().max(4) * size,
        };
        self.held += room(number) - room(number - 1);
        self.written += written;
        self.drawn += drawn;
        self.counts[item as usize] += 1;
        match item {
            Item::Number | Item::Bucket | Item::ErrorsInSlot => return Ok(()),
            Item::Cluster => self.most_clusters_in_a_step = self.most_clusters_in_a_step.max(number),
            // Each is stacked on, or compared with, all before it.
            Item::Series => self.drawn += 80 * number,
            Item::Shift => self.written += number,
            _ => {}
        }
        if self.is_too_large() { Err(E::custom("too large")) } else { Ok(()) }
    }

    fn add_text(&mut self, text: &str, is_name: bool) {
        const COVERED_BY_ITS_ITEM: u64 = 32;
        let escaped = |byte: u8| match byte {
            b'<' | b'>' | b'&' | b'"' | b'\'' | b'@' | b'\\' | ..b' ' | 0x7f => 8,
            0x80.. => 3,
            _ => 1,
        };
        let length: u64 = text.bytes().map(escaped).sum();
        self.held += text.len().next_multiple_of(16) as u64;
        self.written += 12 * length.saturating_sub(COVERED_BY_ITS_ITEM);
        if is_name {
            self.longest_name = self.longest_name.max(length);
        }
    }
}

/// What a value is, by where it stands.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Place {
    Field,
    Name,
    History,
    Collection(Item),
    Member(Item),
}

struct Walk<'a>(&'a mut Footprint, Place);

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.0.values += 1;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.0.written += 3 * u64::from(number.checked_ilog10().unwrap_or(0) + 2);
        if number > 0 && self.1 == Place::Member(Item::ErrorsInSlot) {
            self.0.drawn += 400;
        }
        Ok(())
    }

    /// Tables show every digit before the point.
    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        if number.abs() > u64::MAX as f64 {
            self.0.add_text(&"0".repeat(3000), true);
        }
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.0.add_text(text, self.1 == Place::Name);
        if self.1 == Place::Name {
            self.0.names.insert(self.0.names.hasher().hash_one(text));
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Self(footprint, place) = self;
        let item = match place {
            Place::Member(Item::Bucket) => None,
            Place::Collection(item) => Some(item),
            Place::Member(Item::Series) => Some(Item::Number),
            Place::Field | Place::Name => Some(Item::Sentence),
            Place::Member(_) | Place::History => Some(Item::Anything),
        };
        let mut length = 0;
        while list.next_element_seed(Walk(footprint, item.map_or(Place::Field, Place::Member)))?.is_some() {
            length += 1;
            item.map_or(Ok(()), |item| footprint.add_item(item, length, false))?;
        }
        if item == Some(Item::ErrorsInSlot) {
            footprint.slots = length;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self(footprint, place) = self;
        let item = match place {
            Place::Collection(item) | Place::Member(item @ Item::Anything) => Some(item),
            _ => None,
        };
        let (values_before, series_before) = (footprint.values, footprint.counts[Item::Series as usize]);
        let mut length = 0;
        while let Some(next) = map.next_key_seed(Key(footprint, item))? {
            length += 1;
            item.map_or(Ok(()), |item| footprint.add_item(item, length, true))?;
            map.next_value_seed(Walk(footprint, next))?;
        }
        match place {
            Place::History => {
                let columns =
                    if footprint.is_merge { CHART_COLUMNS } else { footprint.slots.min(CHART_COLUMNS) };
                let series = footprint.counts[Item::Series as usize] - series_before;
                footprint.drawn += series * columns * BYTES_PER_POINT;
            }
            Place::Member(Item::Label | Item::Event)
                if footprint.values - values_before > MOST_VALUES_BUFFERED =>
            {
                let limit = MOST_VALUES_BUFFERED;
                return Err(de::Error::custom(format!(
                    "a label or an event has more than the limit of {limit} values"
                )));
            }
            _ => {}
        }
        Ok(())
    }
}

/// The name of such an item or, for `None`, of a field. It gives the place of its value.
struct Key<'a>(&'a mut Footprint, Option<Item>);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = Place;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Place, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = Place;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Place, E> {
        let Self(footprint, Some(item)) = self else {
            return Ok(match key {
                "name" | "prober" | "request" => Place::Name,
                "history" => Place::History,
                _ => Item::under(key).map_or(Place::Field, Place::Collection),
            });
        };
        footprint.add_text(key, true);
        if item == Item::Series {
            footprint.charted_labels.insert(footprint.charted_labels.hasher().hash_one(key));
        }
        Ok(Place::Member(item))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIXTURES: [&str; 5] = [
        include_str!("../../../tests/fixtures/reports/version-1.json"),
        include_str!("../../../tests/fixtures/reports/version-1-service.json"),
        include_str!("../../../tests/fixtures/reports/version-1-workload.json"),
        include_str!("../../../tests/fixtures/reports/version-1-route.json"),
        include_str!("../../../tests/fixtures/reports/version-1-slowdown.json"),
    ];

    #[test]
    fn a_real_report_opens_however_many_steps_fill_the_largest_file() {
        for fixture in FIXTURES {
            let mut footprint = Footprint::new(&[Format::Json, Format::Junit, Format::Markdown], false);
            footprint.add(fixture).unwrap();
            let copies = limits::REPORT_BYTES / fixture.len() as u64;
            assert!(
                footprint.bytes() * copies <= limits::REPORT_MEMORY,
                "{} MiB",
                (footprint.bytes() * copies) >> 20
            );
        }
    }
}
