//! URLs that are typed without a flag. Each is short for a `--cluster`, without the tutorial's defaults.

use super::address::Address;
use crate::config::options::{CLUSTER, LABEL, PATH};
use crate::config::sources::node::{ConfigError, Node};
use crate::config::sources::settings::Settings;
use crate::model::limits;
use crate::model::plan::TargetUrl;
use crate::model::secrets::Secrets;

/// Each URL with the name of its cluster.
pub struct Urls<'a>(Vec<(String, &'a str)>);

impl<'a> Urls<'a> {
    pub fn parse(urls: impl Iterator<Item = &'a str>) -> Result<Self, ConfigError> {
        let urls: Vec<&str> = urls.map(str::trim).collect();
        if urls.len() > limits::CLUSTERS {
            return Err(ConfigError::new(format!(
                "more URLs than the limit of {} clusters",
                limits::CLUSTERS
            )));
        }
        let targets: Vec<TargetUrl> =
            urls.iter().map(|url| target(&with_path(url))).collect::<Result<_, _>>()?;
        let mut named = Vec::new();
        for (target, url) in targets.iter().zip(urls) {
            let name = name(target, &targets);
            if named.iter().any(|(earlier, _)| *earlier == name) {
                let message = format!("two URLs would be named {name}; name them with --cluster NAME=URL");
                return Err(ConfigError::new(message));
            }
            named.push((name, url));
        }
        Ok(Self(named))
    }

    /// `flags`, with those that the URLs stand for. Their default label goes to `file`, so that a request's wins.
    pub fn added_to(&self, flags: &Settings, file: &mut Settings) -> Result<Settings, ConfigError> {
        let (settings, mut flags) = (flags.over(file), flags.clone());
        if self.0.is_empty() {
            return Ok(flags);
        }
        let added = self.0.iter().map(|(name, url)| match settings.node(&PATH) {
            Some(_) => Ok(format!("{name}={url}")),
            None => Ok(format!("{name}={}", with_path(url))),
        });
        let typed = flags.node(&CLUSTER).map_or(&[][..], Node::items).iter().map(Node::expanded);
        flags.set(&CLUSTER, Node::flags(added.chain(typed).collect::<Result<Vec<_>, _>>()?));
        if settings.node(&LABEL).is_none() {
            file.set(&LABEL, Node::flag("auto"));
        }
        Ok(flags)
    }
}

/// Makes the root's `/` explicit.
fn with_path(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let (server, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    format!("{scheme}://{server}/{}", rest.strip_prefix('/').unwrap_or(rest))
}

fn target(url: &str) -> Result<TargetUrl, ConfigError> {
    if !url.split_once("://").is_some_and(|(scheme, _)| scheme.bytes().all(|byte| byte.is_ascii_alphabetic()))
    {
        // Anything more than a plain word may hold a secret.
        let is_plain = url.chars().all(|character| character.is_alphanumeric() || "./_-".contains(character));
        let subject = if is_plain { format!("\"{url}\"") } else { "an argument".to_owned() };
        return Err(ConfigError::new(format!(
            "{subject} is not a URL: a URL starts with http:// or https://, and a command comes after --"
        )));
    }
    (Address::parse(url).and_then(|address| address.url(None, None, &mut Secrets::default())))
        .map_err(|cause| ConfigError::new(format!("in a URL, {cause}")))
}

/// The host, with the port or the path where those tell it from another of `all`.
fn name(target: &TargetUrl, all: &[TargetUrl]) -> String {
    let same_host = || all.iter().filter(|other| other.dial == target.dial);
    let mut name = target.dial.clone();
    if same_host().any(|other| other.port != target.port) {
        name += &format!(":{}", target.port);
    }
    if same_host().any(|other| other.port == target.port && other.path.path() != target.path.path()) {
        name += target.path.path();
    }
    name.replace([':', '=', '*'], "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clusters(urls: &[&str]) -> Result<Vec<String>, String> {
        let urls = Urls::parse(urls.iter().copied()).map_err(|error| error.to_string())?;
        let flags = urls.added_to(&Settings::default(), &mut Settings::default()).unwrap();
        Ok(flags.node(&CLUSTER).unwrap().items().iter().map(|item| item.text().unwrap()).collect())
    }

    #[test]
    fn a_cluster_is_named_after_its_host_and_what_tells_it_from_others() {
        let named = [
            "a.test=https://me:pw@a.test/?k=v",
            "--1=http://[::1]:81/",
            "b.test-80=http://b.test/x",
            "b.test-443/=https://b.test/",
            "b.test-443/y-1=https://b.test/y=1",
            "c.test/x=http://c.test/x",
            "c.test//x=http://c.test//x",
        ];
        assert_eq!(clusters(&named.map(|entry| entry.split_once('=').unwrap().1)).unwrap(), named);
    }

    #[test]
    fn a_url_without_a_path_asks_for_the_root() {
        assert_eq!(clusters(&["http://a.test"]).unwrap(), ["a.test=http://a.test/"]);
        assert_eq!(clusters(&["http://a.test?to=/b"]).unwrap(), ["a.test=http://a.test/?to=/b"]);
    }

    #[test]
    fn a_refusal_names_its_cause_and_no_secret() {
        for (urls, cause) in [
            (&["kubectl"][..], "\"kubectl\" is not a URL"),
            (&["me:hunter2@a.test:80"], "is not a URL"),
            (&["eu=http://a.test/?key=hunter2"], "is not a URL"),
            (&["ftp://me:hunter2@a.test"], "neither http nor https"),
            (&["http://a.test/?key=hunter2", "http://a.test"], "--cluster"),
        ] {
            let message = clusters(urls).unwrap_err();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }
}
