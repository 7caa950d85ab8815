//! What stands between Quiesce and the API server: throttling and proxies.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::IntoResponse;
use http::header::{AUTHORIZATION, HOST, RETRY_AFTER};
use http::{Method, StatusCode};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use quiesce_api::Queue;

use super::*;
use crate::harness::QUIESCE;

fn kubeconfig(cluster: &Cluster) -> Value {
    serde_json::from_slice(&std::fs::read(cluster.kubeconfig()).unwrap()).unwrap()
}

#[tokio::test]
async fn a_retry_after_that_is_only_a_header_is_obeyed() {
    let (cluster, _, mut bed) = start().await;
    let writes = Arc::new(Mutex::new(BTreeMap::<String, Vec<Instant>>::new()));
    let (seen, upstream) = (writes.clone(), cluster.client.clone());
    // Answers the first write to each path, and its first watch, as priority and fairness does.
    let throttle = async move |request: Request| {
        let (mut head, body) = request.into_parts();
        let is_watch = head.uri.query().is_some_and(|query| query.contains("watch="));
        if head.method != Method::GET || is_watch {
            let path =
                if is_watch { format!("{}?watch", head.uri.path()) } else { head.uri.to_string() };
            let mut seen = seen.lock().unwrap();
            let times = seen.entry(path).or_default();
            times.push(Instant::now());
            if times.len() == 1 {
                let words = "Too many requests, please try again later.";
                return (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, "2")], words)
                    .into_response();
            }
        }
        for name in [HOST, AUTHORIZATION] {
            head.headers.remove(name);
        }
        let body = to_bytes(body, usize::MAX).await.unwrap();
        upstream.send(Request::from_parts(head, body.into())).await.unwrap().map(Body::new)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (mut config, file) = (kubeconfig(&cluster), tempfile::NamedTempFile::new().unwrap());
    config["clusters"][0]["cluster"]["server"] =
        format!("http://{}", listener.local_addr().unwrap()).into();
    std::fs::write(&file, config.to_string()).unwrap();
    let mut server = JoinSet::new();
    server.spawn(axum::serve(listener, axum::Router::new().fallback(throttle)).into_future());

    let _scheduler = cluster.quiesce_with(file.path(), &["--retry-period=300ms"]);
    bed.submit(gang("low", 4)).await.unwrap();
    runs(&bed, "low", 4).await;
    bed.submit(gang("high", 4).with_priority(10)).await.unwrap();
    runs(&bed, "high", 4).await;

    let writes = writes.lock().unwrap();
    let evictions = ["/eviction", "/eviction?dryRun=All"];
    for end in ["/pods?watch", "/binding", "/leases", "/leases/quiesce"].iter().chain(&evictions) {
        let repeated = writes.iter().filter(|(path, times)| path.ends_with(end) && times.len() > 1);
        let shortest = repeated.map(|(_, times)| times[1] - times[0]).min().expect(end);
        assert!(shortest >= Duration::from_secs(2), "{end} came again after {shortest:?}");
    }
}

#[tokio::test]
async fn https_proxy_is_used_unless_no_proxy_covers_the_server() {
    let cluster = Cluster::take().await;
    let url = kubeconfig(&cluster)["clusters"][0]["cluster"]["server"].take();
    let api_server = url.as_str().unwrap().trim_start_matches("https://").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = format!("http://{}", listener.local_addr().unwrap());
    let tunnels = Arc::new(AtomicUsize::new(0));
    let (count, mut server) = (tunnels.clone(), JoinSet::new());
    // Whatever it is asked for, it connects only to the test's API server.
    server.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            count.fetch_add(1, Ordering::Relaxed);
            let (mut client, mut head) = (BufReader::new(client), String::new());
            while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await.unwrap() > 0 {}
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            let mut upstream = TcpStream::connect(&api_server).await.unwrap();
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut client, &mut upstream).await },
            );
        }
    });

    for (variable, exempt, is_proxied) in [
        ("NO_PROXY", "localhost, 127.0.0.1", false),
        ("no_proxy", "127.0.0.0/8", false),
        ("NO_PROXY", "*", false),
        ("NO_PROXY", ".example.com", true),
        ("NO_PROXY", ",localhost, ,127.0.0.1,", false),
        ("no_proxy", ",", true),
    ] {
        let mut command = tokio::process::Command::new(QUIESCE);
        command.arg("queues").arg("--kubeconfig").arg(cluster.kubeconfig());
        command.env_clear().env("HTTPS_PROXY", &proxy).env(variable, exempt);
        let output = command.output().await.unwrap();
        assert!(output.status.success(), "{exempt}: {}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(tunnels.swap(0, Ordering::Relaxed) > 0, is_proxied, "{exempt}");
    }
}

#[tokio::test]
async fn a_tenant_whose_binds_hang_stops_no_other() {
    let (cluster, proxy, mut bed) = start().await;
    bed.put_node(&node("n", 17)).await.unwrap();
    bed.put_queue(&Queue { name: "other".into(), ..Queue::default() }).await.unwrap();
    proxy.rule(|path| match path.contains("/wide-") && is_write_to(path, "/binding") {
        true => Treatment::Hold,
        false => Treatment::Pass,
    });
    // No request gives its slot up by timing out.
    let arguments = ["--concurrency=8", "--request-timeout=600s"];
    let _scheduler = cluster.quiesce_with(&proxy.kubeconfig, &arguments);
    bed.submit(gang("wide", 16)).await.unwrap();
    eventually("the binds hang", async || {
        (proxy.count("/binding", Treatment::Hold) >= 7).then_some(())
    })
    .await;
    bed.submit(Job::gang("small", "other", 1, 1, &cpu(1))).await.unwrap();
    runs(&bed, "small", 1).await;

    proxy.rule(|_| Treatment::Pass);
    proxy.release();
    runs(&bed, "wide", 16).await;
    assert_holds(&mut bed).await;
}
