//! Whether the first line of a stream, or the first message of a WebSocket, is waited for.

use std::time::Duration;

use crate::model::headers::Headers;
use crate::model::label::detection::Survey;
use crate::model::plan::Request;

/// How long a server is given to say its version, while `--label auto` has not found where it does.
const WAIT_FOR_AN_UNKNOWN_LABEL: Duration = Duration::from_millis(300);

/// What `first` gives, or `None` where nothing that is needed can come of it.
pub async fn first_content<T>(
    request: &Request,
    headers: &Headers,
    first: impl Future<Output = T>,
) -> Option<T> {
    if request.needs_body() {
        return Some(first.await);
    }
    if !request.reader.label.is_undetected() {
        return None;
    }
    let mut survey = Survey::default();
    survey.add(headers, &[]);
    if survey.best_source().is_some() {
        return None;
    }
    tokio::time::timeout(WAIT_FOR_AN_UNKNOWN_LABEL.min(request.timeout / 2), first).await.ok()
}
