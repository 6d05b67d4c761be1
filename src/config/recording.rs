//! What `serve` does with the record of each rollout.

use hyper::Uri;

use super::requests::tls;
use super::sources::node::{ConfigError, Node};
use super::sources::settings::Settings;
use super::{options, step};
use crate::model::encoding;
use crate::model::plan::{Protocol, Receiver, Recording, Step};
use crate::model::secrets::Secrets;
use crate::model::verdict::Verdict;

pub fn read(settings: &Settings, first: &Step, secrets: &mut Secrets) -> Result<Recording, ConfigError> {
    let notify = settings.read(&options::NOTIFY, |node| receiver(url(node, secrets)?))?.flatten();
    let notify_on = settings.parse_list(&options::NOTIFY_ON, verdict)?;
    if notify_on.is_some() && notify.is_none() {
        return Err(settings.error(&options::NOTIFY_ON, "needs --notify, to say where to send"));
    }
    Ok(Recording {
        step: step::of_a_rollout(first, settings)?,
        state_dir: settings.path(&options::STATE_DIR)?,
        notify,
        notify_on: notify_on.unwrap_or(vec![Verdict::Fail, Verdict::Inconclusive]),
        writes_events: settings.switch(&options::EVENTS)?,
    })
}

/// The TLS settings of the probes are not for it.
fn receiver(url: Uri) -> Result<Option<Receiver>, ConfigError> {
    let mut settings = Settings::default();
    // Plain HTTP must work on a machine that has no authorities to load.
    if url.scheme_str() == Some("http") {
        settings.set(&options::INSECURE, Node::flag("true"));
    }
    Ok(tls::client_config(&settings, Protocol::Http1, true)?.map(|tls| Receiver { url, tls }))
}

/// The URL is a secret, so no message quotes it.
fn url(node: &Node, secrets: &mut Secrets) -> Result<Uri, ConfigError> {
    let mut text = node.expanded()?;
    if let Some(file) = text.strip_prefix('@') {
        let bytes = node.read_file(&node.path(file))?;
        text = encoding::decode(&bytes).map_err(|error| node.error(error.to_string()))?;
    }
    secrets.add(text.trim());
    let url =
        text.trim().parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    match url {
        Some(url) if url.authority().is_some_and(|server| server.as_str().contains('@')) => {
            Err(node
                .error("a user name and password in the URL are not sent; put a token in its path or query"))
        }
        Some(url) => Ok(url),
        None => Err(node.error("it is not one URL that starts with http:// or https://")),
    }
}

fn verdict(text: &str) -> Result<Verdict, String> {
    let known = Verdict::ALL.into_iter().find(|verdict| verdict.name() == text);
    known.ok_or_else(|| "not a verdict; write pass, fail or inconclusive".to_owned())
}
