//! etcd and kube-apiserver on free loopback ports.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use kube::config::Kubeconfig;
use kube::{Client, Config};
use serde_json::json;

use super::{Process, eventually};

/// The folder for all files of this test run. The child removes it when the tests have ended.
static FOLDER: LazyLock<(PathBuf, Child)> = LazyLock::new(|| {
    let folder = tempfile::Builder::new().prefix("quiesce-cluster-").tempdir().unwrap().keep();
    let mut remover = Command::new("sh");
    remover.args(["-c", r#"trap '' INT TERM; read -r _; sleep 1; rm -rf "$0""#]).arg(&folder);
    remover.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    (folder, remover.spawn().unwrap())
});

pub fn folder() -> &'static Path {
    &FOLDER.0
}

pub struct ControlPlane {
    api_server: Process,
    etcd: Process,
    etcd_port: u16,
    port: u16,
    kubeconfig: PathBuf,
    /// Whether the API server runs with further arguments.
    pub customised: bool,
}

impl ControlPlane {
    pub async fn start() -> Self {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [etcd_port, peer_port, port] = listeners.map(|l| l.local_addr().unwrap().port());
        let token =
            format!("{:032x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0));
        fs::write(folder().join("tokens"), format!("{token},admin,admin,system:masters\n"))
            .unwrap();
        // An earlier control plane may have left its store.
        _ = fs::remove_dir_all(folder().join("etcd"));
        let etcd = Process::start(
            "etcd",
            &[
                format!("--data-dir={}/etcd", folder().display()),
                format!("--listen-client-urls=http://127.0.0.1:{etcd_port}"),
                format!("--advertise-client-urls=http://127.0.0.1:{etcd_port}"),
                format!("--listen-peer-urls=http://127.0.0.1:{peer_port}"),
                "--unsafe-no-fsync".to_owned(),
            ],
        );
        let api_server = start_api_server(etcd_port, port, &[]);
        let kubeconfig = PathBuf::new();
        let mut plane = Self { api_server, etcd, etcd_port, port, kubeconfig, customised: false };
        plane.kubeconfig = plane.write_kubeconfig(&plane.url(), &token);
        plane.ready().await;
        plane
    }

    pub async fn restart_api_server(&mut self, further: &[&str]) {
        self.api_server.kill();
        self.api_server = start_api_server(self.etcd_port, self.port, further);
        self.customised = !further.is_empty();
        self.ready().await;
    }

    async fn ready(&mut self) {
        eventually("the API server is ready", async || {
            for process in [&mut self.etcd, &mut self.api_server] {
                assert!(process.ended().is_none(), "use scripts/cluster-tests: {}", process.log());
            }
            let client = Client::try_from(self.config().await?).ok()?;
            let request = http::Request::get("/readyz").body(Vec::new()).unwrap();
            client.request_text(request).await.ok()
        })
        .await;
    }

    pub fn cpu(&self) -> Duration {
        self.api_server.cpu() + self.etcd.cpu()
    }

    pub fn folder(&self) -> &Path {
        folder()
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig.clone()
    }

    pub fn write_kubeconfig(&self, server: &str, token: &str) -> PathBuf {
        let authority = folder().join("apiserver.crt");
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [
                {"name": "test", "cluster": {"server": server, "certificate-authority": authority}},
            ],
            "users": [{"name": "test", "user": {"token": token}}],
        });
        let (_, path) = tempfile::NamedTempFile::new_in(folder()).unwrap().keep().unwrap();
        fs::write(&path, kubeconfig.to_string()).unwrap();
        path
    }

    /// A client belongs to the runtime that made it, so each test makes its own.
    pub async fn client(&self) -> Client {
        Client::try_from(self.config().await.unwrap()).unwrap()
    }

    pub async fn client_without_retries(&self) -> Client {
        let mut config = self.config().await.unwrap();
        config.default_retry = false;
        Client::try_from(config).unwrap()
    }

    /// There is none until the API server has written its certificate.
    async fn config(&self) -> Option<Config> {
        let kubeconfig = Kubeconfig::read_from(&self.kubeconfig).ok()?;
        Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.ok()
    }
}

fn start_api_server(etcd_port: u16, port: u16, further: &[&str]) -> Process {
    let folder = folder().display();
    // The server writes its own key before it reads the one for ServiceAccounts, so one serves both.
    let arguments = format!(
        "--etcd-servers=http://127.0.0.1:{etcd_port}
        --cert-dir={folder}
        --bind-address=127.0.0.1
        --advertise-address=127.0.0.1
        --endpoint-reconciler-type=none
        --secure-port={port}
        --token-auth-file={folder}/tokens
        --authorization-mode=RBAC
        --service-account-key-file={folder}/apiserver.key
        --service-account-signing-key-file={folder}/apiserver.key
        --service-account-issuer=https://127.0.0.1
        --service-cluster-ip-range=10.0.0.0/24
        --disable-admission-plugins=ServiceAccount,TaintNodesByCondition"
    );
    let flag = |argument: &str| argument.split('=').next().map(str::to_owned);
    let is_kept = |usual: &&str| further.iter().all(|other| flag(other) != flag(usual));
    let arguments = arguments.lines().map(str::trim).filter(is_kept).chain(further.iter().copied());
    Process::start("kube-apiserver", &arguments.collect::<Vec<_>>())
}
