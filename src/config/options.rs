//! Every option, once. The flags, their help, the scenario keys and the JSON Schema come from here.

/// Which commands take an option, and where it may stand in a scenario.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Scope {
    /// Every command that probes; the top of a scenario.
    Running,
    /// Every command that probes; the top of a scenario, or a cluster.
    Kubernetes,
    /// Every command that probes; the top of a scenario, a cluster, or a request.
    Probing,
    /// Every command that probes; the top of a scenario, or a step.
    Judging,
    /// `check` and `run`; the top of a scenario, or a step.
    Timing,
    /// `check` and `run`; the top of a scenario.
    Deploying,
    /// The commands that end in a report; the top of a scenario.
    Output,
    /// `serve` and `watch`; the top of a scenario.
    Monitoring,
    /// `serve`; the top of a scenario.
    Serving,
}

/// A map of keys in a scenario.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Place {
    Top,
    Step,
    Cluster,
    Workload,
    Request,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Takes {
    Nothing,
    One(&'static str),
    Many(&'static str),
}

#[derive(Debug)]
pub struct OptionSpec {
    pub flag: &'static str,
    pub short: Option<char>,
    pub alias: Option<&'static str>,
    pub takes: Takes,
    pub scope: Scope,
    /// A right value, shown with every error.
    pub example: &'static str,
    pub help: &'static str,
    /// One short line, for the options that most people need. Only those are in `-h`.
    pub brief: Option<&'static str>,
}

impl OptionSpec {
    const fn new(
        scope: Scope,
        flag: &'static str,
        takes: Takes,
        example: &'static str,
        help: &'static str,
    ) -> Self {
        Self { flag, short: None, alias: None, takes, scope, example, help, brief: None }
    }

    const fn brief(self, brief: &'static str) -> Self {
        Self { brief: Some(brief), ..self }
    }

    const fn short(self, short: char) -> Self {
        Self { short: Some(short), ..self }
    }

    const fn alias(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    /// The option's spellings in a scenario.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        [Some(self.flag), self.alias].into_iter().flatten().map(|name| name.replace('-', "_"))
    }

    pub fn has_key(&self, key: &str) -> bool {
        let spelt = |name: &'static str| name.bytes().map(|byte| if byte == b'-' { b'_' } else { byte });
        [Some(self.flag), self.alias].into_iter().flatten().any(|name| spelt(name).eq(key.bytes()))
    }

    pub fn fits(&self, place: Place) -> bool {
        match place {
            Place::Top => true,
            Place::Step => matches!(self.scope, Judging | Timing),
            Place::Cluster => matches!(self.scope, Kubernetes | Probing),
            Place::Workload => {
                let own = [&SERVICE, &ROUTE, &FORWARD, &POD_VERSION, &GRACE, &MAX_ERROR_RATE, &MAX_LATENCY];
                self.scope == Probing || own.iter().any(|option| option.flag == self.flag)
            }
            Place::Request => self.scope == Probing,
        }
    }
}

pub fn all() -> impl Iterator<Item = &'static OptionSpec> {
    SECTIONS.iter().flat_map(|(_, options)| options.iter().copied())
}

use Scope::{Deploying, Judging, Kubernetes, Monitoring, Output, Probing, Running, Serving, Timing};
use Takes::{Many, Nothing, One};

macro_rules! sections {
    ($($heading:literal { $($name:ident = $option:expr;)* })*) => {
        $($(pub static $name: OptionSpec = $option;)*)*
        /// The options under their headings in `--help`.
        pub static SECTIONS: &[(&str, &[&OptionSpec])] = &[$(($heading, &[$(&$name),*])),*];
    };
}

sections! {
    "Where to probe" {
        CLUSTER = OptionSpec::new(Running, "cluster", Many("NAME=ADDRESS"), "eu=https://shop.example/info",
            "A cluster's ingress: a URL, HOST:PORT or a local port; or name:context:port:metrics-port \
             [default: member1=8090, member2=8091, member3=8092]").short('c').alias("clusters");
        HOST = OptionSpec::new(Probing, "host", One("HOST"), "shop.example",
            "Host header and TLS server name [default: the URL's or the route's; http-probe.local for a bare port]")
            .alias("host-header");
        PATH = OptionSpec::new(Probing, "path", One("PATH"), "/version", "For an address with no path [default: / for a URL; the route's with --workload; else /info]")
            .brief("The path to probe");
    }
    "Kubernetes" {
        WORKLOAD = OptionSpec::new(Kubernetes, "workload", Many("[NAMESPACE/]KIND/NAME"), "deploy/web",
            "A deployment, statefulset, daemonset or Argo rollout: find its Service, route and address, and follow its rollout, through its controller if it has one").short('w')
            .brief("Probe this workload and follow its rollout");
        RELEASE = OptionSpec::new(Running, "release", One("NAME"), "shop",
            "Every workload of this Helm release, as they come and go")
            .brief("The same for a whole Helm release");
        SELECTOR = OptionSpec::new(Running, "selector", Many("LABELS"), "tier=front",
            "Every workload with these labels, as for kubectl").short('l');
        ALL = OptionSpec::new(Running, "all", Nothing, "true", "Every workload of the namespace")
            .brief("The same for a whole namespace");
        ALL_NAMESPACES = OptionSpec::new(Running, "all-namespaces", Nothing, "true",
            "Select in every namespace; alone, every workload of the cluster").short('A');
        ROUTE = OptionSpec::new(Kubernetes, "route", One("[NAMESPACE/]KIND/NAME"), "httproute/shop",
            "Expect the weights of this httproute, grpcroute, ingress, virtualservice, traefikservice, Argo rollout or \
             Flagger canary, and find its address [default: the weighted route in front of --workload]");
        FORWARD = OptionSpec::new(Kubernetes, "forward", One("[NAMESPACE/]SERVICE[:PORT]"), "ingress-nginx/ingress-nginx-controller",
            "Reach this ingress controller through the API server, as kubectl port-forward would");
        SERVICE = OptionSpec::new(Kubernetes, "service", One("[NAMESPACE/]NAME"), "shop/frontend",
            "Expect the ratio of this Service's ready pods");
        KUBECONFIG = OptionSpec::new(Kubernetes, "kubeconfig", One("FILE"), "members.config",
            "[default: $KUBECONFIG, ~/.kube/config, or the pod's own account]").alias("members-kubeconfig");
        NAMESPACE = OptionSpec::new(Kubernetes, "namespace", One("NAME"), "shop", "The workload's or Service's namespace [default: the context's]")
            .short('n')
            .brief("The namespace, as for kubectl");
        CONTEXT = OptionSpec::new(Running, "context", Many("[CLUSTER=]CONTEXT"), "eu=prod-eu",
            "A cluster's kubeconfig context; with --workload, --route or --forward and no --cluster, each is a cluster \
             [default: named like the cluster, or the current one]").alias("contexts");
        KARMADA = OptionSpec::new(Kubernetes, "karmada", One("CONTEXT"), "karmada-apiserver",
            "Reach the members' APIs through this Karmada control plane");
        POD_VERSION = OptionSpec::new(Kubernetes, "pod-version", One("SOURCE"), "label:version",
            "Where a pod names its version: env:NAME, label:KEY, annotation:KEY, image or revision \
             [default: env:ROLLOUT_LABEL; with -w, what its replies say]");
        GRACE = OptionSpec::new(Kubernetes, "grace", One("DURATION"), "10s",
            "Shares are not judged for this long after endpoints change [default: 5s]");
    }
    "Versions and their shares" {
        EXPECT = OptionSpec::new(Judging, "expect", Many("[CLUSTER:]SPLIT"), "member1:v1=4,v2=2",
            "The split of traffic: v2, or v1=4,v2=2, or v2=20% with the rest for any others; * accepts any [default: only errors are judged]")
            .short('e')
            .brief("The versions and shares to expect");
        LABEL = OptionSpec::new(Probing, "label", One("SOURCE"), "header:x-version",
            "Where a reply names its version: json:FIELD, header:NAME, regex:PATTERN, body, pod (by --pod-version), none, or auto to look for it \
             [default: auto with a URL or --workload; else json:rollout_label]");
        MISSING_LABEL = OptionSpec::new(Probing, "missing-label", One("LABEL"), "v1",
            "Count replies with no label under this one, for the first release that states its version");
        POD = OptionSpec::new(Probing, "pod", One("SOURCE"), "header:x-pod",
            "Where a reply names its pod, in the same forms but auto [default: json:hostname]");
        TOLERANCE = OptionSpec::new(Judging, "tolerance", One("WIDTH"), "5pp",
            "How far a share may be off: 5pp (points) or 20% (of the share) [default: 5pp, less near 0% and 100%]");
        CONFIDENCE = OptionSpec::new(Judging, "confidence", One("LEVEL"), "99%", "How sure a verdict must be [default: 99%]");
        MAX_CONVERGENCE = OptionSpec::new(Judging, "max-convergence", One("DURATION"), "20s",
            "How long traffic may take to follow a change of a route's weights [default: --settle, and at least 1m]");
    }
    "Errors" {
        OK_STATUS = OptionSpec::new(Probing, "ok-status", Many("LIST"), "200,202", "The statuses of a good reply [default: 2xx]");
        REQUIRE = OptionSpec::new(Probing, "require", Many("SOURCE=VALUE"), "json:status=UP",
            "What every reply must hold: json:FIELD=VALUE, header:NAME=VALUE, body=TEXT, or regex:PATTERN");
        MAX_ERRORS = OptionSpec::new(Judging, "max-errors", One("N"), "3", "Errors to tolerate in each cluster [default: 0]");
        MAX_ERROR_RATE = OptionSpec::new(Judging, "max-error-rate", One("PERCENT"), "0.5%",
            "Tolerate errors if their rate is shown to be below this, for each cluster and label")
            .brief("Tolerate errors below this rate");
        MAX_OUTAGE = OptionSpec::new(Judging, "max-outage", One("DURATION"), "2s",
            "The longest that nobody may be answered well, through tolerated errors or requests that hang");
        ALLOW_ERROR = OptionSpec::new(Judging, "allow-error", Many("KIND"), "stale_connection",
            "A kind of error to count but tolerate");
    }
    "Latency" {
        MAX_LATENCY = OptionSpec::new(Judging, "max-latency", Many("QUANTILE=DURATION"), "p99=300ms",
            "A limit on latency, for each cluster and label")
            .brief("A limit on latency");
        MAX_SLOWDOWN = OptionSpec::new(Judging, "max-slowdown", Many("QUANTILE=PERCENT[+DURATION]"), "p90=25%+5ms",
            "How much slower than the baseline a version may be");
        BASELINE = OptionSpec::new(Judging, "baseline", One("LABEL"), "v1",
            "The version that every other is compared with [default: with --route, the stable backend's; with --workload, the one that served first]");
    }
    "When it fails" {
        FAIL_FAST = OptionSpec::new(Timing, "fail-fast", Nothing, "true",
            "End the step and its command once a failure is certain, or a share has overshot")
            .brief("Stop as soon as a failure is certain");
        DEPLOY_ANYWAY = OptionSpec::new(Deploying, "deploy-anyway", Nothing, "true",
            "Run the command though a target is missing or failing, as for a first install or a hotfix; its errors count once it is up")
            .brief("Deploy though the app is missing or down");
        ROLLBACK = OptionSpec::new(Deploying, "rollback", One("COMMAND"), "kubectl rollout undo deploy/web",
            "Run this with sh -c after a release that fails, and probe until traffic recovers")
            .brief("Undo a release that fails");
    }
    "How long" {
        SETTLE = OptionSpec::new(Timing, "settle", One("DURATION"), "2m",
            "How long a rollout or a wrong split is waited out; it starts again at each step of Argo Rollouts or Flagger [default: 0; 5m with a command, with --require-rollout, and in serve]");
        DURATION = OptionSpec::new(Timing, "duration", One("DURATION"), "30s",
            "Probe at least this long once settled. With a bare URL, it says that the command waits for its release [default: 0; 5s with a command; 10s with no expectation]").short('d')
            .brief("Probe at least this long afterwards");
        TIMEOUT = OptionSpec::new(Timing, "timeout", One("DURATION"), "10m",
            "Time for evidence after settling and --duration; then inconclusive [default: 5m]");
        REQUIRE_ROLLOUT = OptionSpec::new(Timing, "require-rollout", Nothing, "true",
            "With -w or a set: wait up to --settle for a new revision to begin, and fail if none does");
        WAIT_READY = OptionSpec::new(Probing, "wait-ready", One("DURATION"), "1m",
            "Show errors before a cluster's first good reply, but do not count them, for at most this long");
        WINDOW = OptionSpec::new(Monitoring, "window", One("DURATION"), "2m", "The recent traffic that is judged [default: 1m]");
    }
    "How hard" {
        RATE = OptionSpec::new(Probing, "rate", One("N|max"), "200", "Requests a second to each cluster [default: 100; 20 with --stream]").short('r');
        IDLE_RATE = OptionSpec::new(Probing, "idle-rate", One("N"), "5",
            "Requests a second to a workload of a set while nothing about it changes [default: 2]");
        CONNECTIONS = OptionSpec::new(Probing, "connections", One("N"), "16",
            "Most connections open to a cluster [default: 64; at a --rate up to 200, as many as slow replies need]");
        CONNECT_RATE = OptionSpec::new(Probing, "connect-rate", One("N"), "50",
            "Most new connections a second to a cluster [default: 200, or 60 with --forward, and fewer once shares are shown, if no limit is set; --rate without keep-alive]");
        NO_KEEP_ALIVE = OptionSpec::new(Probing, "no-keep-alive", Nothing, "true", "One request on each connection");
        THREADS = OptionSpec::new(Running, "threads", One("N"), "2", "Probing threads [default: by load and CPU quota]");
    }
    "The request" {
        METHOD = OptionSpec::new(Probing, "method", One("METHOD"), "POST", "[default: GET; POST with --body]")
            .short('X').alias("request");
        HEADER = OptionSpec::new(Probing, "header", Many("NAME: VALUE"), "X-Canary: always", "A header to send")
            .short('H').alias("headers")
            .brief("A header to send");
        BODY = OptionSpec::new(Probing, "body", One("TEXT|@FILE"), "@query.json", "A body to send");
        BEARER_FILE = OptionSpec::new(Probing, "bearer-file", One("FILE"), "token.txt",
            "Send this token as Authorization: Bearer; it is read again when it changes");
        REQUEST_TIMEOUT = OptionSpec::new(Probing, "request-timeout", One("DURATION"), "500ms",
            "For a whole request, connecting included [default: 2s; 4s with --forward]");
        MAX_REPLY_SIZE = OptionSpec::new(Probing, "max-reply-size", One("SIZE"), "4MiB",
            "The largest body that is read for a label or --require, before and after decompression [default: 1MiB]");
        HTTP2 = OptionSpec::new(Probing, "http2", Nothing, "true", "Speak HTTP/2, by ALPN or prior knowledge");
        GRPC_HEALTH = OptionSpec::new(Probing, "grpc-health", Nothing, "true", "Call grpc.health.v1.Health/Check");
        GRPC_SERVICE = OptionSpec::new(Probing, "grpc-service", One("NAME"), "shop.Cart",
            "The service whose health is asked for [default: the whole server]");
    }
    "As clients do" {
        VARY = OptionSpec::new(Probing, "vary", Many("KIND:NAME"), "query:nocache",
            "A new random query, header or cookie value on each request, to get past a cache or a hash of the client");
        STICKY = OptionSpec::new(Probing, "sticky", Nothing, "true",
            "Clients keep their cookies and return; one whose version changes is an error");
        STREAM = OptionSpec::new(Probing, "stream", Nothing, "true",
            "The reply does not end: hold it open, and count a cut as an error");
        NO_ASSETS = OptionSpec::new(Probing, "no-assets", Nothing, "true",
            "Do not load the scripts and stylesheets of a probed HTML page");
        PROXY = OptionSpec::new(Probing, "proxy", One("URL"), "http://proxy.example:3128",
            "Probe through this HTTP proxy; proxy variables are ignored");
    }
    "TLS" {
        CACERT = OptionSpec::new(Probing, "cacert", One("FILE"), "ca.pem", "Trust these authorities, not the system's");
        CERT = OptionSpec::new(Probing, "cert", One("FILE"), "client.pem", "A client certificate for mutual TLS");
        KEY = OptionSpec::new(Probing, "key", One("FILE"), "client.key", "Its private key [default: in the --cert file]");
        INSECURE = OptionSpec::new(Probing, "insecure", Nothing, "true", "Accept any server certificate").short('k');
    }
    "Output" {
        JSON = OptionSpec::new(Output, "json", One("FILE"), "report.json", "Write the report as JSON; - is standard output")
            .brief("Write the report as JSON");
        JUNIT = OptionSpec::new(Output, "junit", One("FILE"), "report.xml", "Write the report as JUnit XML")
            .brief("Write the report as JUnit XML");
        HTML = OptionSpec::new(Output, "html", One("FILE"), "report.html", "Write the report as one self-contained page")
            .brief("Write the report as a page");
        MARKDOWN = OptionSpec::new(Output, "markdown", One("FILE"), "report.md", "Write the report as Markdown");
        METRICS_FILE = OptionSpec::new(Output, "metrics-file", One("FILE"), "rollcheck.prom", "Write the final metrics as Prometheus text");
        QUIET = OptionSpec::new(Output, "quiet", Nothing, "true", "Print no progress, warnings or report").short('q');
        VERBOSE = OptionSpec::new(Output, "verbose", Nothing, "true", "Print every column, note and event of the report").short('v')
            .brief("Print every column, note and event");
        LISTEN = OptionSpec::new(Running, "listen", One("ADDRESS"), "127.0.0.1:9470",
            "Serve /metrics here [default for serve: 127.0.0.1:9470]");
    }
    "The record of each rollout" {
        STATE_DIR = OptionSpec::new(Serving, "state-dir", One("DIR"), "/var/lib/rollcheck",
            "Keep the latest 1,000 records here, as JSON reports [default: the latest 100, in memory]")
            .brief("Keep each rollout's record here");
        NOTIFY = OptionSpec::new(Serving, "notify", One("URL|@FILE"), "@slack-url.txt",
            "POST each record's summary to this URL, with a text for Slack and its kin")
            .brief("Tell this URL of bad rollouts");
        NOTIFY_ON = OptionSpec::new(Serving, "notify-on", Many("VERDICTS"), "fail",
            "The verdicts that are sent [default: fail,inconclusive]");
        EVENTS = OptionSpec::new(Serving, "events", Nothing, "true",
            "Write a Kubernetes Event on the workload for each record");
    }
}
