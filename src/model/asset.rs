//! The scripts and stylesheets that a page needs, and the ways in which one can be broken.

use super::label::Name;

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Asset {
    /// The path and query, on the page's own origin.
    pub address: Name,
    pub role: Role,
    /// The element's `integrity` attribute.
    pub integrity: Option<Name>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Role {
    Script,
    Module,
    Stylesheet,
}

impl Asset {
    /// The address without its query, which may be secret.
    pub fn path(&self) -> &str {
        self.address.split_once('?').map_or(&self.address, |(path, _)| path)
    }

    pub fn folder(&self) -> &str {
        self.path().rsplit_once('/').map_or("", |(folder, _)| folder)
    }
}

/// What became of one request for an asset.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Fetched {
    Loaded,
    Broken(Breakage),
    /// Nothing was learnt, as when the load ran out of time.
    Unknown,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Breakage {
    pub symptom: Symptom,
    /// Whether the reply replaced a cookie that the page had set, as a balancer does when a pinned pod has left.
    pub has_replaced_cookie: bool,
}

/// How an asset is broken. Each message continues "the page needed /app.js, which".
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Symptom {
    #[error("got HTTP {0}")]
    Status(u16),
    #[error("came back as HTML")]
    Html,
    #[error("did not match its integrity hash")]
    OtherBytes,
    #[error("failed: {0}")]
    Failed(String),
}

impl Symptom {
    /// Whether the server works, and only lacks the file. Object stores say so with a 403.
    pub fn is_missing_file(&self) -> bool {
        matches!(self, Self::Status(403 | 404 | 410) | Self::Html | Self::OtherBytes)
    }

    /// Whether the request got no reply, or a gateway's word that there was none.
    pub fn is_undelivered(&self) -> bool {
        matches!(self, Self::Status(502..=504 | 520..=524) | Self::Failed(_))
    }
}

/// What was read of a page.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Links {
    /// The assets in the page's order, without duplicates.
    pub assets: Vec<Asset>,
    pub omission: Option<Omission>,
}

/// Why a page may need more assets than were found.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Omission {
    TooLong,
    TooManyAssets,
    UnknownCoding,
}
