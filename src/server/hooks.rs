//! The routes by which a controller asks for a verdict.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use serde::{Deserialize, Serialize};

use super::held_calls::HeldCalls;
use super::listener::{self, Answer, Response};
use crate::config::{self, Call};
use crate::decide::monitor::{Hook, Monitor, Question};
use crate::model::secrets::Secrets;
use crate::model::time::Moment;
use crate::model::verdict::Verdict;
use crate::model::wording::plain;
use crate::probe::clock::Clock;
use crate::render::redaction::Redact;
use crate::report::{Cluster, History, RecordSummary};

const MOST_LOGGED_CHARACTERS: usize = 2000;

type SharedMonitor = Rc<RefCell<Monitor>>;
type Options = Vec<(String, String)>;

#[derive(Serialize)]
pub struct VerdictResponse {
    verdict: Verdict,
    reasons: Vec<String>,
    clusters: Vec<Cluster>,
    /// Set only in an answer about one rollout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollouts: Option<Vec<RecordSummary>>,
}

/// The part of Flagger's payload that matters here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct FlaggerPayload {
    name: String,
    namespace: String,
    checksum: String,
    metadata: Option<BTreeMap<String, String>>,
}

pub struct Hooks {
    secrets: Secrets,
    held_calls: HeldCalls,
    log: Box<dyn Fn(&str)>,
}

impl Hooks {
    /// `log` is given a line for each answer, since the controllers discard most reasons.
    pub fn new(secrets: &Secrets, log: impl Fn(&str) + 'static) -> Rc<Self> {
        Rc::new(Self { secrets: secrets.clone(), held_calls: HeldCalls::default(), log: Box::new(log) })
    }

    /// `None` for a path that is not a hook's.
    pub fn route(
        self: Rc<Self>,
        monitor: SharedMonitor,
        clock: Clock,
        request: &Parts,
        body: &[u8],
    ) -> Option<Answer> {
        let query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()).into_owned();
        let refuse = |cure| Some(listener::at_once(listener::text(StatusCode::METHOD_NOT_ALLOWED, cure)));
        let (options, hook): (Options, _) = match (request.uri.path(), &request.method) {
            ("/verdict", &Method::GET) => (query.collect(), None),
            ("/hooks/flagger", &Method::POST) => match serde_json::from_slice(body) {
                Ok(FlaggerPayload { name, namespace, checksum, metadata }) => {
                    let options: Options = query.chain(metadata.unwrap_or_default()).collect();
                    (options.clone(), Some(Hook { name, namespace, checksum, options }))
                }
                Err(error) => {
                    let mistake = format!("the body is not a Flagger webhook payload: {error}");
                    return Some(listener::at_once(self.refuse("flagger", &mistake, clock)));
                }
            },
            ("/verdict", _) => return refuse("use GET"),
            ("/hooks/flagger", _) => return refuse("use POST"),
            _ => return None,
        };
        Some(Box::pin(async move { self.answer(&monitor, clock, &options, hook).await }))
    }

    async fn answer(
        &self,
        monitor: &SharedMonitor,
        clock: Clock,
        options: &Options,
        hook: Option<Hook>,
    ) -> Response {
        let caller = caller(hook.as_ref(), options);
        let call = config::call(&monitor.borrow().plan, options, hook, clock.now());
        let Call { question, wait, passes_inconclusive } = match call {
            Ok(call) => call,
            Err(error) => return self.refuse(&caller, &error.to_string(), clock),
        };
        let look = || rule(&monitor.borrow(), &question, clock.now());
        let mut verdict_response = look();
        if verdict_response.verdict == Verdict::Inconclusive && !wait.is_zero() {
            let mut decided = None;
            let held = self.held_calls.hold(wait, || {
                decided =
                    Some(look()).filter(|verdict_response| verdict_response.verdict != Verdict::Inconclusive);
                decided.is_some()
            });
            match held.await {
                Ok(()) => verdict_response = decided.unwrap_or_else(look),
                Err(refusal) => verdict_response.reasons.push(refusal.to_string()),
            }
        }
        // Nothing is awaited after the last look, so no error can come between it and this.
        monitor.borrow_mut().note_answer(&question, clock.now());
        let response = match question.hook {
            Some(_) => for_flagger(&verdict_response, passes_inconclusive),
            None => for_argo(&verdict_response),
        };
        self.log(&caller, response.status(), &verdict_response.in_a_line(), clock);
        response
    }

    fn refuse(&self, caller: &str, mistake: &str, clock: Clock) -> Response {
        self.log(caller, StatusCode::BAD_REQUEST, &mistake.to_owned().redacted(&self.secrets), clock);
        listener::text(StatusCode::BAD_REQUEST, &plain(mistake))
    }

    fn log(&self, caller: &str, status: StatusCode, answer: &str, clock: Clock) {
        let cut = |text: &str| text.chars().take(MOST_LOGGED_CHARACTERS).collect::<String>();
        let (at, caller) = (clock.epoch.at(clock.now()), caller.to_owned().redacted(&self.secrets));
        (self.log)(&format!("{at} {}: {} {}", cut(&caller), status.as_u16(), cut(answer)));
    }
}

/// `flagger shop/web 5f4b8c inconclusive=pass`
fn caller(hook: Option<&Hook>, options: &Options) -> String {
    let who = hook.map_or("verdict".to_owned(), |hook| {
        format!("flagger {}/{} {}", hook.namespace, hook.name, hook.checksum)
    });
    options.iter().fold(who, |line, (key, value)| line + &format!(" {key}={value}"))
}

fn rule(monitor: &Monitor, question: &Question, now: Moment) -> VerdictResponse {
    let mut secrets = monitor.plan.secrets.clone();
    let expected = question.targets.iter().flat_map(|(_, split)| split).flat_map(|split| split.labels());
    expected.for_each(|label| secrets.allow_name(label));
    let clusters = monitor.answer(question, now).redacted(&secrets);
    let reasons = clusters
        .iter()
        .flat_map(|cluster| cluster.reasons.iter().map(|reason| format!("{}: {reason}", cluster.name)));
    VerdictResponse::new(
        Verdict::worst(clusters.iter().map(|cluster| cluster.verdict)),
        reasons.collect(),
        clusters,
    )
}

impl VerdictResponse {
    pub fn new(verdict: Verdict, reasons: Vec<String>, mut clusters: Vec<Cluster>) -> Self {
        // Argo Rollouts stores every answer in the cluster, so the bulky parts are left out.
        for cluster in &mut clusters {
            cluster.history = History::default();
            cluster.labels.values_mut().for_each(|label| label.histogram_us.clear());
        }
        Self { verdict, reasons, clusters, rollouts: None }
    }

    fn in_a_line(&self) -> String {
        match self.verdict {
            Verdict::Pass => self.verdict.name().to_owned(),
            _ => plain(&format!("{}: {}", self.verdict.name(), self.reasons.join("; "))),
        }
    }
}

/// Always 200: Argo Rollouts takes any other status for an error of the measurement itself.
pub fn for_argo(verdict_response: &VerdictResponse) -> Response {
    match serde_json::to_string(verdict_response) {
        Ok(json) => listener::response(StatusCode::OK, "application/json", json + "\n"),
        Err(error) => listener::text(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}

/// 412, because Flagger discards the body of a 5xx, and the reason with it.
fn for_flagger(verdict_response: &VerdictResponse, passes_inconclusive: bool) -> Response {
    let passes = verdict_response.verdict == Verdict::Pass
        || (verdict_response.verdict == Verdict::Inconclusive && passes_inconclusive);
    listener::text(
        if passes { StatusCode::OK } else { StatusCode::PRECONDITION_FAILED },
        &verdict_response.in_a_line(),
    )
}
