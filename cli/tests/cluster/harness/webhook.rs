//! An admission webhook on loopback that refuses one pod's binds.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::{Json, Router};
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::server::TlsStream;

use super::{Cluster, eventually};

/// The webhook. It stops when dropped, and the next test starts without its registration.
pub struct Webhook {
    refusals: Arc<AtomicUsize>,
    _server: JoinSet<io::Result<()>>,
}

impl Webhook {
    /// Refuses every bind of a pod whose name starts with `prefix`. Returns once it is in force.
    pub async fn refusing_binds_of(cluster: &Cluster, prefix: &'static str) -> Self {
        // The API server's own certificate is good for 127.0.0.1.
        let [chain, key] = ["crt", "key"].map(|end| {
            std::fs::read(cluster.plane().folder().join("apiserver").with_extension(end)).unwrap()
        });
        let certificates = CertificateDer::pem_slice_iter(&chain).map(Result::unwrap).collect();
        let key = PrivateKeyDer::from_pem_slice(&key).unwrap();
        #[allow(deprecated, reason = "ring is the provider that kube already links")]
        let tls = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()));
        let tls = tls
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(certificates, key);
        let tcp = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}/", tcp.local_addr().unwrap());

        let refusals = Arc::new(AtomicUsize::new(0));
        let count = refusals.clone();
        let review = async move |Json(mut review): Json<Value>| {
            let request = review["request"].take();
            let allowed = !request["name"].as_str().unwrap().starts_with(prefix);
            count.fetch_add(usize::from(!allowed), Ordering::Relaxed);
            review["response"] = json!({"uid": request["uid"], "allowed": allowed});
            Json(review)
        };
        let mut server = JoinSet::new();
        let listener = Tls(tcp, Arc::new(tls.unwrap()).into());
        server.spawn(axum::serve(listener, Router::new().fallback(review)).into_future());

        let registration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "refuse-binds"},
            "webhooks": [{
                "name": "refuse-binds.test.quiesce.dev",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"url": url, "caBundle": ByteString(chain)},
                "rules": [{
                    "apiGroups": [""],
                    "apiVersions": ["v1"],
                    "operations": ["CREATE"],
                    "resources": ["pods/binding"],
                }],
            }],
        });
        cluster.apply(&registration.to_string());
        eventually("the webhook is in force", async || {
            let binding = json!({"metadata": {"name": prefix}, "target": {"name": "any"}});
            let request =
                http::Request::post(format!("/api/v1/namespaces/default/pods/{prefix}/binding"));
            let request = request.body(binding.to_string().into_bytes()).unwrap();
            cluster.client.request_text(request).await.unwrap_err();
            (refusals.swap(0, Ordering::Relaxed) > 0).then_some(())
        })
        .await;
        Self { refusals, _server: server }
    }

    /// How many binds it has refused.
    pub fn refusals(&self) -> usize {
        self.refusals.load(Ordering::Relaxed)
    }
}

struct Tls(TcpListener, TlsAcceptor);

impl axum::serve::Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = self.0.accept().await.unwrap();
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
