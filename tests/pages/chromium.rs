//! Headless Chromium, driven through chromedriver's WebDriver port.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::eventually;

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Chromium {
    driver: Child,
    session: String,
    agent: ureq::Agent,
    profile: TempDir,
}

impl Chromium {
    pub fn start(width: u32, height: u32) -> Self {
        let command = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = command.expect("chromedriver is installed (Debian: chromium-driver)");
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port =
            lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()));
        std::thread::spawn(move || lines.for_each(drop));
        let mut browser = Self {
            driver,
            session: format!("http://127.0.0.1:{}/session", port.expect("chromedriver starts")),
            agent: ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into(),
            profile: tempfile::tempdir().unwrap(),
        };
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server";
        let mut flags: Vec<_> = flags.split_whitespace().map(String::from).collect();
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*".into());
        flags.push(format!("--user-data-dir={}", browser.profile.path().display()));
        // Chromium will not start as root with its sandbox on.
        flags.extend((browser.profile.path().metadata().unwrap().uid() == 0).then(|| "--no-sandbox".into()));
        let options = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "WARNING" } });
        let session = browser.call("", json!({ "capabilities": { "alwaysMatch": options } }));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        browser.devtools("Emulation.setDeviceMetricsOverride", screen);
        browser
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        let request = self.agent.post(format!("{}{path}", self.session)).content_type("application/json");
        let mut reply = request.send(body.to_string()).unwrap();
        let text = reply.body_mut().read_to_string().unwrap();
        assert_eq!(reply.status(), 200, "{path} {body}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    pub fn devtools(&self, command: &str, params: Value) {
        self.call("/goog/cdp/execute", json!({ "cmd": command, "params": params }));
    }

    pub fn open(&self, url: &str) {
        self.call("/url", json!({ "url": url }));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        let element = self.call("/element", json!({ "using": "css selector", "value": selector }));
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("/element/{id}/click"), json!({}));
    }

    pub fn press(&self, key: &str) {
        let strokes = ["keyDown", "keyUp"].map(|stroke| json!({ "type": stroke, "value": key }));
        self.call("/actions", json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": strokes }] }));
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// Waits until an element shows these words.
    #[track_caller]
    pub fn await_text(&self, selector: &str, words: &str) {
        let shown = || self.evaluate(&format!("document.querySelector({selector:?})?.innerText ?? ''"));
        eventually(&format!("{words} in {selector}"), 60, || shown().as_str().unwrap().contains(words).then_some(()));
    }

    /// Errors and warnings since the last call, those of the content security policy included.
    pub fn console(&self) -> Value {
        self.call("/se/log", json!({ "type": "browser" }))
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        self.agent.delete(&self.session).call().ok();
        self.driver.kill().ok();
        self.driver.wait().ok();
    }
}
