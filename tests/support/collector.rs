//! The real binary, on free loopback ports and a temporary data folder.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::Value;
use tempfile::TempDir;

use super::Export;

pub const BINARY: &str = env!("CARGO_BIN_EXE_spawnmeter");

pub struct Reply {
    pub status: u16,
    pub headers: hyper::HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

pub fn parse_samples(scrape: &str) -> Vec<Sample> {
    let sample = |line: &str| {
        let (series, value) = line.rsplit_once(' ').unwrap();
        let (name, mut rest) = series.split_once('{').unwrap_or((series, ""));
        let mut labels = BTreeMap::new();
        // A label's value is escaped as JSON would have it, but for tabs.
        while let Some((label, quoted)) = rest.split_once('=') {
            let spaced = quoted.replace('\t', " ");
            let mut values = serde_json::Deserializer::from_str(&spaced).into_iter::<String>();
            labels.insert(label.to_owned(), values.next().unwrap().unwrap());
            rest = &quoted[values.byte_offset() + 1..];
        }
        Sample { name: name.into(), labels, value: value.parse().unwrap() }
    };
    scrape.lines().filter(|line| !line.starts_with('#')).map(sample).collect()
}

pub struct Collector {
    /// Holds `data`, the log, and whatever else a test needs.
    pub folder: TempDir,
    /// Used at the next start.
    pub flags: Vec<String>,
    pub env: Vec<(String, String)>,
    /// A program and its arguments that the binary is run through, such as `prlimit`.
    pub wrapper: Vec<String>,
    /// `host:port`. They stay the same across restarts.
    pub otlp: String,
    pub web: String,
    pub scheme: String,
    pub agent: ureq::Agent,
    process: Option<Child>,
}

impl Collector {
    pub fn start() -> Self {
        Self::with_flags(&[])
    }

    pub fn with_flags(flags: &[&str]) -> Self {
        let mut collector = Self::stopped(flags);
        collector.resume();
        collector
    }

    /// One to be set up further, and then started with [`Self::resume`].
    pub fn stopped(flags: &[&str]) -> Self {
        // An address of its own, so that no other test can take its ports while it restarts.
        let host = if cfg!(target_os = "linux") {
            format!("127.{}.{}.{}", fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255))
        } else {
            "127.0.0.1".into()
        };
        Self {
            folder: tempfile::tempdir().unwrap(),
            flags: flags.iter().map(|flag| flag.to_string()).collect(),
            env: Vec::new(),
            wrapper: Vec::new(),
            otlp: format!("{host}:0"),
            web: format!("{host}:0"),
            scheme: "http".into(),
            agent: ureq::Agent::config_builder()
                .http_status_as_error(false)
                .proxy(None)
                .timeout_global(Some(Duration::from_secs(60)))
                .build()
                .into(),
            process: None,
        }
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("it is running").id()
    }

    /// Starts it, and returns once it is ready.
    #[track_caller]
    pub fn resume(&mut self) {
        if let Err(log) = self.try_resume() {
            panic!("the collector did not start: {log}");
        }
    }

    /// The error is the log of a collector that refused to start.
    pub fn try_resume(&mut self) -> Result<(), String> {
        let log = std::fs::File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        let mut words = self.wrapper.iter().map(String::as_str).chain([BINARY]);
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .args(["serve", "--otlp-listen", &self.otlp, "--web-listen", &self.web, "--data-dir"])
            .arg(self.data_dir());
        let mut process =
            command.args(&self.flags).envs(self.env.clone()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        for line in BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok) {
            let Some((port, url)) = line.trim().split_once(' ') else { continue };
            let Some((scheme, address)) = url.split_whitespace().next().and_then(|url| url.split_once("://")) else {
                continue;
            };
            if port == "OTLP" {
                (self.scheme, self.otlp) = (scheme.into(), address.into());
            } else if port == "Web" {
                (self.web, self.process) = (address.into(), Some(process));
                return Ok(());
            }
        }
        process.wait().unwrap();
        Err(self.log())
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// SIGTERM.
    pub fn terminate(&mut self) -> ExitStatus {
        super::signal("TERM", self.pid());
        self.process.take().unwrap().wait().unwrap()
    }

    pub fn otlp_url(&self) -> String {
        format!("{}://{}", self.scheme, self.otlp)
    }

    pub fn web_url(&self) -> String {
        format!("{}://{}", self.scheme, self.web)
    }

    pub fn call(&self, method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Reply, ureq::Error> {
        let request =
            headers.iter().fold(hyper::Request::builder().method(method).uri(url), |request, (name, value)| {
                request.header(*name, *value)
            });
        let response = if method == "GET" {
            self.agent.run(request.body(()).unwrap())
        } else {
            self.agent.run(request.body(body).unwrap())
        };
        let (head, body) = response?.into_parts();
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, body: body.into_with_config().read_to_vec()? })
    }

    pub fn post(&self, export: &Export, headers: &[(&str, &str)]) -> Result<Reply, ureq::Error> {
        let headers = [&[("content-type", export.content_type())], headers].concat();
        self.call("POST", &format!("{}{}", self.otlp_url(), export.signal.http_path()), &headers, &export.body)
    }

    /// Sends each over HTTP, and expects it to be acknowledged.
    #[track_caller]
    pub fn send<'e>(&self, exports: impl IntoIterator<Item = &'e Export>) {
        for export in exports {
            let reply = self.post(export, &[]).unwrap();
            assert_eq!(reply.status, 200, "{}", reply.text());
        }
    }

    /// Over gRPC. The reply's status is gRPC's, its headers include the trailers, and its body is the message.
    pub fn grpc(&self, export: &Export, headers: &[(&str, &str)]) -> Reply {
        let is_zipped = headers.iter().any(|(name, _)| *name == "grpc-encoding");
        let frame = [&[u8::from(is_zipped)][..], &(export.body.len() as u32).to_be_bytes(), &export.body].concat();
        self.grpc_raw(export.signal.grpc_path(), headers, frame)
    }

    pub fn grpc_raw(&self, path: &str, headers: &[(&str, &str)], frames: Vec<u8>) -> Reply {
        let request = hyper::Request::post(format!("http://{}{path}", self.otlp))
            .header("content-type", "application/grpc")
            .header("te", "trailers");
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let stream = TokioIo::new(tokio::net::TcpStream::connect(&self.otlp).await.unwrap());
            let (mut sender, connection) =
                hyper::client::conn::http2::handshake(TokioExecutor::new(), stream).await.unwrap();
            tokio::spawn(connection);
            let (head, body) =
                sender.send_request(request.body(Full::new(Bytes::from(frames))).unwrap()).await.unwrap().into_parts();
            let (mut headers, body) = (head.headers, body.collect().await.unwrap());
            headers.extend(body.trailers().cloned().unwrap_or_default());
            let status = headers["grpc-status"].to_str().unwrap().parse().unwrap();
            Reply { status, headers, body: body.to_bytes().get(5..).unwrap_or_default().into() }
        })
    }

    /// From the web port.
    pub fn get(&self, path: &str, headers: &[(&str, &str)]) -> Reply {
        self.call("GET", &format!("{}{path}", self.web_url()), headers, &[]).unwrap()
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        let reply = self.get(path, &[]);
        assert_eq!(reply.status, 200, "{path}: {}", reply.text());
        reply.json()
    }

    #[track_caller]
    pub fn session(&self, id: &str) -> Value {
        self.json(&format!("/api/v1/sessions/{id}"))
    }

    /// A scrape made now, as `curl` sees it.
    #[track_caller]
    pub fn samples(&self) -> Vec<Sample> {
        let reply = self.get("/metrics", &[]);
        assert_eq!(reply.status, 200, "{}", reply.text());
        parse_samples(&reply.text())
    }

    /// PromQL's `sum by (label) (metric)`.
    #[track_caller]
    pub fn sum_by(&self, metric: &str, label: &str) -> BTreeMap<String, f64> {
        let mut sums = BTreeMap::new();
        for sample in self.samples().into_iter().filter(|sample| sample.name == metric) {
            *sums.entry(sample.labels.get(label).cloned().unwrap_or_default()).or_default() += sample.value;
        }
        sums
    }

    #[track_caller]
    pub fn sum(&self, metric: &str) -> f64 {
        self.sum_by(metric, "").values().sum()
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.kill();
    }
}
