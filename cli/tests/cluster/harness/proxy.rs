//! A loopback proxy before the API server that fails as the test tells it to.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http::StatusCode;
use kube::Client;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::Cluster;

/// What becomes of one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// It is passed on.
    Pass,
    /// It is answered with 429, and not passed on.
    Throttle,
    /// It is answered with 504, and not passed on.
    TimeOut,
    /// It lands, and the connection breaks before the answer.
    LoseReply,
    /// It waits for [`Proxy::release`] and lands then, even if its sender is gone.
    Hold,
}

/// Decides on a request from its path and query.
type Rule = Box<dyn FnMut(&str) -> Treatment + Send>;

struct Inner {
    upstream: Client,
    rule: Mutex<Rule>,
    /// The path, query and treatment of every request but reads.
    writes: Mutex<Vec<(String, Treatment)>>,
    /// While true, watches deliver nothing. When it turns false, they expire.
    muted: watch::Sender<bool>,
    released: watch::Sender<()>,
}

/// The proxy. It acts as the administrator, and stops when dropped.
pub struct Proxy {
    inner: Arc<Inner>,
    /// A kubeconfig that leads through the proxy.
    pub kubeconfig: PathBuf,
    _server: JoinSet<io::Result<()>>,
}

impl Proxy {
    pub async fn start(cluster: &Cluster) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let inner = Arc::new(Inner {
            upstream: cluster.plane().client_without_retries().await,
            rule: Mutex::new(Box::new(|_| Treatment::Pass)),
            writes: Mutex::default(),
            muted: watch::Sender::new(false),
            released: watch::Sender::new(()),
        });
        let mut server = JoinSet::new();
        let router = Router::new().fallback(serve).with_state(inner.clone());
        server.spawn(axum::serve(listener, router).into_future());
        Self {
            inner,
            kubeconfig: cluster.plane().write_kubeconfig(&url, "unused"),
            _server: server,
        }
    }

    /// Replaces the rule for requests that arrive from now on.
    pub fn rule(&self, rule: impl FnMut(&str) -> Treatment + Send + 'static) {
        *self.inner.rule.lock().unwrap() = Box::new(rule);
    }

    /// Passes the writes to a subresource of the first `count` pods, and holds the others', dry
    /// runs aside. Pods are counted, not writes, because a bind is sent again after a conflict.
    pub fn hold_after(&self, subresource: &'static str, count: usize) {
        let mut passed = std::collections::BTreeSet::new();
        self.rule(move |path| {
            let pod = path.split('?').next().unwrap_or(path);
            if !is_write_to(path, subresource) || passed.contains(pod) {
                return Treatment::Pass;
            }
            if passed.len() == count {
                return Treatment::Hold;
            }
            passed.insert(pod.to_owned());
            Treatment::Pass
        });
    }

    /// Lets the requests that are held now land.
    pub fn release(&self) {
        self.inner.released.send_replace(());
    }

    /// Whether every request that was held has been answered.
    pub fn is_idle(&self) -> bool {
        self.inner.released.receiver_count() == 0
    }

    /// How many writes to a subresource got this treatment.
    pub fn count(&self, subresource: &str, treatment: Treatment) -> usize {
        let writes = self.inner.writes.lock().unwrap();
        writes
            .iter()
            .filter(|(path, own)| *own == treatment && is_write_to(path, subresource))
            .count()
    }

    /// Makes every watch lose its events, until [`Proxy::expire_watches`].
    pub fn mute_watches(&self) {
        self.inner.muted.send_replace(true);
    }

    /// Whether watches lose their events now.
    pub fn is_muted(&self) -> bool {
        *self.inner.muted.borrow()
    }

    /// Ends every watch as the API server does when it no longer has the events.
    pub fn expire_watches(&self) {
        self.inner.muted.send_replace(false);
    }
}

/// Whether a path and query address a subresource, other than for a dry run.
pub fn is_write_to(path: &str, subresource: &str) -> bool {
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    path.ends_with(subresource) && !query.contains("dryRun")
}

async fn serve(State(inner): State<Arc<Inner>>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let path = head.uri.to_string();
    let treatment = (inner.rule.lock().unwrap())(&path);
    let mut released = inner.released.subscribe();
    let Ok(body) = to_bytes(body, usize::MAX).await else { return broken() };
    if head.method != http::Method::GET {
        inner.writes.lock().unwrap().push((path.clone(), treatment));
    }
    match treatment {
        Treatment::Throttle => return failure(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests"),
        Treatment::TimeOut => return failure(StatusCode::GATEWAY_TIMEOUT, "Timeout"),
        Treatment::Pass | Treatment::LoseReply | Treatment::Hold => {}
    }
    head.headers.remove(http::header::HOST);
    head.headers.remove(http::header::AUTHORIZATION);
    let (upstream, muted) = (inner.upstream.clone(), inner.muted.subscribe());
    // In a task of its own, so that it does not end with the sender's connection.
    let sent = tokio::spawn(async move {
        if treatment == Treatment::Hold {
            released.changed().await.ok()?;
        }
        upstream.send(Request::from_parts(head, body.into())).await.ok()
    });
    match sent.await {
        Ok(Some(response)) if treatment != Treatment::LoseReply => response.map(|body| {
            let body = Body::new(body);
            if path.contains("watch=true") { filtered(body, muted) } else { body }
        }),
        _ => broken(),
    }
}

/// Passes on a watch's events, each whole or not at all.
fn filtered(events: Body, muted: watch::Receiver<bool>) -> Body {
    let start = Some((events.into_data_stream(), muted, Vec::new()));
    Body::from_stream(stream::unfold(start, async |state| {
        let (mut chunks, mut muted, mut pending) = state?;
        loop {
            tokio::select! {
                biased;
                changed = muted.changed() => if changed.is_err() || !*muted.borrow() {
                    let expired = status(StatusCode::GONE, "Expired");
                    let line = format!("{}\n", json!({"type": "ERROR", "object": expired}));
                    return Some((io::Result::Ok(Bytes::from(line)), None));
                },
                chunk = chunks.next() => {
                    pending.extend(chunk?.ok()?);
                    let whole = pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
                    let lines: Bytes = pending.drain(..whole).collect();
                    if !lines.is_empty() && !*muted.borrow() {
                        return Some((Ok(lines), Some((chunks, muted, pending))));
                    }
                }
            }
        }
    }))
}

fn status(code: StatusCode, reason: &str) -> serde_json::Value {
    json!({
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": code.as_u16(),
        "reason": reason,
        "message": "the test's proxy says so",
    })
}

fn failure(code: StatusCode, reason: &str) -> Response {
    (code, axum::Json(status(code, reason))).into_response()
}

fn broken() -> Response {
    let error = io::Error::from(io::ErrorKind::ConnectionReset);
    Response::new(Body::from_stream(stream::iter([Err::<Bytes, _>(error)])))
}
