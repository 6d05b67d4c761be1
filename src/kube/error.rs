//! Why a call to an API server failed, with the cure and the server's own words.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use kube::client::AuthError;
use kube::core::Status;
use kube::runtime::watcher;

use crate::model::wording::{duration, shortened};

const LONGEST_QUOTE: usize = 300;

/// An API request, described in the terms of the RBAC rule that allows it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct ApiCall {
    verb: &'static str,
    resource: String,
    /// `None` for a resource that belongs to no namespace.
    namespace: Option<String>,
}

impl ApiCall {
    pub fn new(verb: &'static str, resource: &str, namespace: Option<&str>) -> Self {
        Self { verb, resource: resource.to_owned(), namespace: namespace.map(str::to_owned) }
    }

    pub fn failed(self, error: &kube::Error) -> ApiError {
        match error {
            kube::Error::Api(status) => self.refused(status),
            kube::Error::SerdeError(error) => ApiError::Unreadable { call: self, cause: error.to_string() },
            _ => ApiError::of_transport(error),
        }
    }

    /// Karmada's proxy fails with the same codes as the member behind it. The resource that the
    /// status names tells them apart.
    fn refused(self, status: &Status) -> ApiError {
        let said = shortened(status.message.trim(), LONGEST_QUOTE);
        let resource = status.details.as_ref().map_or("", |details| details.kind.as_str());
        match (status.code, resource) {
            (401, _) => ApiError::Unauthorized { said },
            (403, "clusters") => ApiError::ProxyForbidden { said },
            (403, "users" | "groups" | "serviceaccounts") => ApiError::ImpersonationForbidden { said },
            (403, _) => ApiError::Forbidden { call: self, said },
            (404, "clusters") => ApiError::UnknownMember { said },
            (404, _) => ApiError::NotFound { call: self, said },
            (code, _) => ApiError::Status { call: self, code, said },
        }
    }
}

impl fmt::Display for ApiCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in namespace {namespace}"))
    }
}

#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum ApiError {
    #[error("no credentials for the API server: {0}")]
    Credentials(String),
    #[error("the API server's proxy, from proxy-url or HTTPS_PROXY, is not an http, https or socks5 URL")]
    UnsupportedProxy,
    #[error("the API server is unreachable: {0}")]
    Unreachable(String),
    #[error("the API server is unreachable: no answer within {}", duration(*.0))]
    Silent(Duration),
    #[error("the watch has fallen behind the API server")]
    WatchBehind,
    #[error(
        "401 Unauthorized: the credentials are wrong or have expired; log in again (the server said: {said})"
    )]
    Unauthorized { said: String },
    #[error("403 Forbidden: the account needs the permission to {call} (the server said: {said})")]
    Forbidden { call: ApiCall, said: String },
    #[error(
        "403 Forbidden: the account needs get on clusters/proxy for this member, on Karmada's control plane \
         (the server said: {said})"
    )]
    ProxyForbidden { said: String },
    #[error(
        "403 Forbidden: the account may not be impersonated; on Karmada, the binding that grants clusters/proxy \
         must name it and each of its groups, which for a ServiceAccount are system:serviceaccounts and \
         system:serviceaccounts:NAMESPACE (the server said: {said})"
    )]
    ImpersonationForbidden { said: String },
    #[error(
        "Karmada has no such member; name the clusters as `kubectl get clusters` does (the server said: {said})"
    )]
    UnknownMember { said: String },
    #[error("the API server answered 404 to {call}: {said}")]
    NotFound { call: ApiCall, said: String },
    #[error("the API server answered {code} to {call}: {said}")]
    Status { call: ApiCall, code: u16, said: String },
    #[error("the API server's answer to {call} cannot be read: {cause}")]
    Unreadable { call: ApiCall, cause: String },
}

impl ApiError {
    pub fn of_watch(error: watcher::Error, resource: &str, namespace: &str) -> Self {
        let call = |verb| ApiCall::new(verb, resource, Some(namespace).filter(|own| !own.is_empty()));
        match error {
            watcher::Error::InitialListFailed(error) => call("list").failed(&error),
            watcher::Error::WatchStartFailed(error) | watcher::Error::WatchFailed(error) => {
                call("watch").failed(&error)
            }
            watcher::Error::WatchError(status) => call("watch").refused(&status),
            watcher::Error::NoResourceVersion => {
                Self::Unreadable { call: call("watch"), cause: error.to_string() }
            }
        }
    }

    /// Classifies a failure that came before the server answered.
    pub fn of_transport(error: &kube::Error) -> Self {
        let causes = || std::iter::successors(Some(error as &dyn Error), |&error| error.source());
        let root_cause = || causes().last().unwrap_or(error).to_string();
        match (error, causes().find_map(|cause| cause.downcast_ref::<AuthError>())) {
            // kube's own messages would quote the proxy's password, or the plugin's output with its token.
            (kube::Error::ProxyProtocolUnsupported { .. } | kube::Error::ProxyProtocolDisabled { .. }, _) => {
                Self::UnsupportedProxy
            }
            (_, Some(AuthError::AuthExecRun { out, .. })) => {
                Self::Credentials(format!("the credential plugin failed ({})", out.status))
            }
            (_, Some(AuthError::AuthExecParse(_))) => {
                Self::Credentials("the credential plugin printed no ExecCredential".to_owned())
            }
            (_, Some(AuthError::AuthExecStart(error))) => {
                Self::Credentials(format!("the credential plugin cannot be started: {error}"))
            }
            (_, Some(_)) => Self::Credentials(root_cause()),
            (_, None) => Self::Unreachable(root_cause()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn message(code: u16, resource: &str) -> String {
        let status = from_value(json!({"code": code, "message": "own words", "details": {"kind": resource}}));
        ApiCall::new("list", "pods", Some("shop")).failed(&kube::Error::Api(status.unwrap())).to_string()
    }

    #[test]
    fn each_refusal_has_its_own_cure_and_keeps_the_servers_words() {
        for (code, resource, cure) in [
            (403, "pods", "permission to list pods in namespace shop"),
            (403, "clusters", "get on clusters/proxy"),
            (403, "groups", "system:serviceaccounts:NAMESPACE"),
            (404, "clusters", "no such member"),
            (401, "", "log in again"),
            (500, "", "500 to list pods"),
        ] {
            let message = message(code, resource);
            assert!(message.contains(cure) && message.contains("own words"), "{message}");
        }
    }
}
