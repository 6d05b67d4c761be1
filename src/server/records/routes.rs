//! The routes that show records: the page at `/`, `/rollouts`, and `/verdict` about one rollout.

use std::cell::RefCell;
use std::rc::Rc;

use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use serde_json::json;

use super::Records;
use crate::config::{self, ConfigError, RolloutCall};
use crate::decide::monitor::{Monitor, RolloutQuestion, SeveralWorkloads};
use crate::decide::observer::Observer;
use crate::model::time::Moment;
use crate::model::verdict::Verdict;
use crate::model::wording::plain;
use crate::probe::clock::Clock;
use crate::render::{self, redaction::Redact};
use crate::report::{self, RecordSummary, Report};
use crate::server::held_calls::HeldCalls;
use crate::server::hooks::{self, VerdictResponse};
use crate::server::listener::{self, Answer, Response};

const JSON: &str = "application/json";
const HTML: &str = "text/html; charset=utf-8";

type Options = Vec<(String, String)>;

pub struct RecordRoutes {
    records: Rc<Records>,
    /// Apart from those of the controllers, which a pipeline's long wait must not crowd out.
    held_calls: HeldCalls,
}

/// What is known of the rollout that a caller asks about, in each of its targets.
struct Ruling {
    verdict: Verdict,
    reasons: Vec<String>,
    rollouts: Vec<RecordSummary>,
    is_final: bool,
}

impl RecordRoutes {
    pub fn new(records: Rc<Records>) -> Rc<Self> {
        Rc::new(Self { records, held_calls: HeldCalls::default() })
    }

    /// `None` for a request that is not about records.
    pub fn route(
        self: Rc<Self>,
        monitor: Rc<RefCell<Monitor>>,
        clock: Clock,
        request: &Parts,
    ) -> Option<Answer> {
        let query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        let (path, options): (_, Options) = (request.uri.path().to_owned(), query.into_owned().collect());
        let is_about_a_rollout =
            path == "/verdict" && options.iter().any(|(key, _)| key == "rollout" || key == "image");
        if !(is_about_a_rollout || path == "/" || path == "/rollouts" || path.starts_with("/rollouts/")) {
            return None;
        }
        if ![Method::GET, Method::HEAD].contains(&request.method) {
            return Some(listener::at_once(listener::text(StatusCode::METHOD_NOT_ALLOWED, "use GET")));
        }
        Some(Box::pin(async move {
            let response = match path.as_str() {
                "/" => Ok(self.page(&monitor.borrow(), clock.now())),
                "/rollouts" => self.list(&monitor.borrow(), &options, clock.now()),
                "/verdict" => self.verdict(&monitor, &options, clock).await,
                _ => Ok(self.report(path.trim_start_matches("/rollouts/")).await),
            };
            response.unwrap_or_else(|mistake| {
                listener::text(StatusCode::BAD_REQUEST, &plain(&mistake.to_string()))
            })
        }))
    }

    fn page(&self, monitor: &Monitor, now: Moment) -> Response {
        let (targets, summaries) =
            (monitor.snapshot(now).redacted(&monitor.plan.secrets), self.records.summaries(monitor, now));
        let summaries: Vec<&RecordSummary> = summaries.iter().map(|summary| &**summary).collect();
        listener::response(StatusCode::OK, HTML, render::overview(&targets, &summaries))
    }

    fn list(&self, monitor: &Monitor, options: &Options, now: Moment) -> Result<Response, ConfigError> {
        let ((filter, limit), summaries) =
            (config::record_listing(options)?, self.records.summaries(monitor, now));
        let listed = summaries
            .iter()
            .map(|summary| &**summary)
            .filter(|summary| filter.fits(&summary.record.target()));
        let body = json!({"rollouts": Vec::from_iter(listed.take(limit))});
        Ok(listener::response(StatusCode::OK, JSON, format!("{body}\n")))
    }

    async fn report(&self, file: &str) -> Response {
        let named = file.rsplit_once('.').filter(|(_, format)| ["json", "html"].contains(format));
        let Some((id, format)) = named else {
            return listener::text(StatusCode::NOT_FOUND, "ask for /rollouts/ID.json or /rollouts/ID.html");
        };
        match self.read(id).await {
            Some(Ok(report)) if format == "html" => {
                listener::response(StatusCode::OK, HTML, render::record_page(&report))
            }
            Some(Ok(report)) => listener::response(StatusCode::OK, JSON, report::json(&report)),
            Some(Err(cause)) => listener::text(
                StatusCode::INTERNAL_SERVER_ERROR,
                &format!("the record cannot be read: {cause}"),
            ),
            None => {
                listener::text(StatusCode::NOT_FOUND, "no finished record has that ID; /rollouts lists them")
            }
        }
    }

    async fn read(&self, id: &str) -> Option<Result<Report, String>> {
        let json = self.records.archive.json(id).await?.map_err(|error| error.to_string());
        Some(json.and_then(|json| report::parse(json.as_bytes()).map_err(|error| error.to_string())))
    }

    async fn verdict(
        &self,
        monitor: &RefCell<Monitor>,
        options: &Options,
        clock: Clock,
    ) -> Result<Response, ConfigError> {
        let RolloutCall { question, wait } = config::rollout_call(options, clock.epoch, clock.now())?;
        let look = || self.rule(&monitor.borrow(), &question, clock.now());
        let is_over = || !look().is_ok_and(|ruling| !ruling.is_final);
        let refusal = if is_over() { None } else { self.held_calls.hold(wait, is_over).await.err() };
        let Ruling { verdict, mut reasons, rollouts, .. } =
            look().map_err(|error| ConfigError::new(error.to_string()))?;
        reasons.extend(refusal.map(|refusal| refusal.to_string()));
        let mut clusters = Vec::new();
        for summary in &rollouts {
            let steps =
                self.read(&summary.record.id).await.into_iter().flatten().flat_map(|report| report.steps);
            clusters.extend(steps.flat_map(|step| step.clusters));
        }
        let mut response = VerdictResponse::new(verdict, reasons, clusters);
        response.rollouts = Some(rollouts);
        Ok(hooks::for_argo(&response))
    }

    fn rule(
        &self,
        monitor: &Monitor,
        question: &RolloutQuestion,
        now: Moment,
    ) -> Result<Ruling, SeveralWorkloads> {
        let summaries = self.records.summaries(monitor, now);
        let found = monitor.find(question, &Vec::from_iter(summaries.iter().map(|summary| &**summary)))?;
        let verdicts = || found.iter().map(|own| own.as_ref().ok().and_then(|summary| summary.verdict));
        let reasons = found.iter().flat_map(|own| match own {
            Err(cause) => vec![cause.clone()],
            Ok(summary) if summary.verdict.is_none() => {
                vec![format!("the {} is still running", summary.subject())]
            }
            Ok(summary) => summary
                .reasons
                .iter()
                .map(|reason| format!("{}: {reason}", summary.record.target()))
                .collect(),
        });
        let verdict = Verdict::worst(verdicts().map(|own| own.unwrap_or(Verdict::Inconclusive)));
        Ok(Ruling {
            verdict,
            reasons: reasons.collect(),
            rollouts: found.iter().flatten().map(|&summary| summary.clone()).collect(),
            is_final: verdict == Verdict::Fail || verdicts().all(|own| own.is_some()),
        })
    }
}
