//! Asks for one asset, on a new connection of the page's own connector. No address in a page is ever dialled.

use std::cell::RefCell;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use hyper::Request;
use url::Url;

use super::content::Content;
use super::links::own_address;
use crate::model::asset::{Asset, Breakage, Fetched, Symptom};
use crate::model::failure::{Failure, Fault, Kind, RequestError};
use crate::model::headers::Headers;
use crate::model::wording::duration;
use crate::probe::client::Client;
use crate::probe::clock::{Timer, WakingClock};
use crate::probe::connection::Outgoing;
use crate::probe::connector::{Progress, WaitingFor};
use crate::probe::jar::Jar;
use crate::probe::request;
use crate::probe::response::Head;
use crate::probe::tasks::Tasks;
use crate::sampling::assets::pace::LoadPace;
use crate::sampling::waking_time::Reading;

const MOST_REDIRECTS: usize = 3;

/// What the requests of one page load share.
pub struct Visit<'a> {
    pub client: &'a Client,
    pub clock: &'a WakingClock,
    pub tasks: &'a Tasks,
    pub pace: &'a RefCell<LoadPace>,
    pub page: &'a Url,
    /// The page's request, and the headers of its reply.
    pub request: &'a Request<Bytes>,
    pub headers: &'a Headers,
    pub began: Reading,
}

/// As much of an asset's reply as has come.
struct Reply {
    head: Head,
    content: Content,
    /// When its last piece came, in waking time.
    heard_at: Duration,
}

impl Visit<'_> {
    pub async fn fetch(&self, asset: &Asset) -> Result<Fetched, Fault> {
        let (mut asset, mut redirecting_paths) = (asset.clone(), Vec::new());
        for _ in 0..=MOST_REDIRECTS {
            let cookies = self.cookies(self.headers, self.page.path(), &asset);
            let outgoing = request::for_asset(self.request, self.page, &asset, &cookies);
            // Assets that hang must not make a load outlast a step.
            let has_time = self.clock.read().awake < self.began.awake + self.client.target.request.timeout;
            let Some(outgoing) = outgoing.filter(|_| has_time) else { break };
            self.wait_for_turn().await;
            let (head, symptom) = match self.exchange(&outgoing, &asset).await {
                Ok(reply) => reply,
                Err(RequestError::Local(fault)) => return Err(fault),
                // A server may well hang up on a client that has stood still.
                Err(RequestError::Remote(failure))
                    if self.clock.read().long_pauses == self.began.long_pauses =>
                {
                    return Ok(Fetched::Broken(Breakage {
                        symptom: Symptom::Failed(failure.detail),
                        has_replaced_cookie: false,
                    }));
                }
                Err(_) => break,
            };
            if head.status.is_redirection() && head.headers.get("location").is_some() {
                // No other origin is asked, so an asset that redirects to one counts as loaded.
                let Some(next) = self.redirected(&asset, &head.headers) else { return Ok(Fetched::Loaded) };
                redirecting_paths.push(asset.path().to_owned());
                // Compare paths, since a loop through a login page may lengthen its query each time. One
                // redirect to the same path may only add a query, so wait until the redirects have run out.
                let is_loop = redirecting_paths.len() > MOST_REDIRECTS
                    && redirecting_paths.iter().any(|path| path == next.path());
                if !is_loop {
                    asset = next;
                    continue;
                }
            }
            let symptom =
                if head.status.is_success() { symptom } else { Some(Symptom::Status(head.status.as_u16())) };
            let has_replaced_cookie =
                self.cookies(&head.headers, asset.path(), &asset).replaces_any_of(&cookies);
            return Ok(symptom.map_or(Fetched::Loaded, |symptom| {
                Fetched::Broken(Breakage { symptom, has_replaced_cookie })
            }));
        }
        Ok(Fetched::Unknown)
    }

    /// The cookies that a reply from `path` has set, and a browser would send for the asset.
    fn cookies(&self, headers: &Headers, path: &str, asset: &Asset) -> Jar {
        let mut jar = Jar::default();
        jar.store(headers, path, asset.path(), self.clock.clock);
        jar
    }

    async fn wait_for_turn(&self) {
        let now = self.clock.read().now;
        let turn = self.pace.borrow_mut().book_request(now);
        if turn > now {
            self.clock.sleep_until(turn).await;
        }
    }

    /// `None` if the redirect leaves the page's origin.
    fn redirected(&self, asset: &Asset, headers: &Headers) -> Option<Asset> {
        let from =
            Url::parse(&format!("{}{}", self.page.origin().ascii_serialization(), asset.address)).ok()?;
        let to = from.join(str::from_utf8(headers.get("location")?).ok()?).ok()?;
        Some(Asset { address: own_address(self.page, &to)?.into(), ..asset.clone() })
    }

    async fn exchange(
        &self,
        outgoing: &Outgoing,
        asset: &Asset,
    ) -> Result<(Head, Option<Symptom>), RequestError> {
        let (timeout, mut progress, mut reply) =
            (self.client.target.request.timeout, Progress::default(), None);
        let deadline = self.clock.read().awake + timeout;
        let ended = Timer::new(self.clock, deadline)
            .limit(pin!(self.read(outgoing, asset, &mut progress, &mut reply)))
            .await;
        let is_whole = ended.transpose().map_err(|error| self.client.redacted(error))?.is_some();
        match (reply, progress.waiting_for) {
            // The time-out is set for the page. A large file that is still coming is slow, and not broken.
            (Some(Reply { head, content, heard_at }), _)
                if is_whole || heard_at + timeout / 2 >= deadline =>
            {
                Ok((head, content.symptom(is_whole)))
            }
            (None, WaitingFor::Local(fault)) => Err(RequestError::Local(fault)),
            _ => {
                Err(Failure::new(Kind::Timeout, format!("no whole reply within {}", duration(timeout)))
                    .into())
            }
        }
    }

    async fn read(
        &self,
        outgoing: &Outgoing,
        asset: &Asset,
        progress: &mut Progress,
        reply: &mut Option<Reply>,
    ) -> Result<(), RequestError> {
        let mut connection = self.client.connect(progress, self.clock, self.tasks).await?;
        let head = self.client.unless_from_proxy(connection.send(outgoing).await?)?;
        let reply = reply.insert(Reply {
            content: Content::new(asset, &head.headers),
            head,
            heard_at: self.clock.read().awake,
        });
        while let Some(frame) = connection.next_frame().await? {
            frame.into_data().iter().for_each(|piece| reply.content.add(piece));
            reply.heard_at = self.clock.read().awake;
        }
        Ok(())
    }
}
