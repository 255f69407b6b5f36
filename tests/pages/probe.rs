//! The way from a client to the collector, as `doctor` tries it. It sends only to servers that the test has started.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::json;

use crate::machine::{Machine, guarded_collector, unconnected};
use crate::support::{BINARY, Collector};

#[test]
fn it_names_what_is_wrong_with_the_way() {
    let collector = guarded_collector(|_| {});
    let verdict = |changes: &[&str]| Machine::reporting_to(&collector.otlp_url()).with(changes).doctor(&[]);
    verdict(&["~HEADERS="]).assert("FAULT", "wants a token");
    verdict(&["~HEADERS=Authorization=Bearer other"]).assert("FAULT", "refused the token");
    verdict(&[&format!("~ENDPOINT={}", collector.web_url())]).assert("FAULT", "takes no exports");
    verdict(&["~PROTOCOL=http/json"]).assert("ok", "took an empty export");

    let mut stopped = Collector::start();
    stopped.kill();
    Machine::reporting_to(&stopped.otlp_url()).doctor(&[]).assert("FAULT", "cannot be reached");
}

/// A collector with a self-signed certificate, and a machine that has it as `ca.pem`.
fn with_certificate(change: impl FnOnce(&mut CertificateParams)) -> (Collector, Machine) {
    let mut pem = String::new();
    let collector = guarded_collector(|collector| {
        let mut params = CertificateParams::new([collector.otlp.split(':').next().unwrap().to_owned()]).unwrap();
        change(&mut params);
        let key = KeyPair::generate().unwrap();
        pem = params.self_signed(&key).unwrap().pem();
        for (name, content) in [("cert", pem.clone()), ("key", key.serialize_pem())] {
            let file = collector.folder.path().join(name);
            std::fs::write(&file, content).unwrap();
            collector.flags.extend([format!("--tls-{name}-file"), file.display().to_string()]);
        }
    });
    let machine = Machine::reporting_to(&collector.otlp_url()).with_file("repository/app/ca.pem", pem);
    (collector, machine)
}

const TRUST: &[&str] = &["NODE_EXTRA_CA_CERTS=ca.pem"];

#[test]
fn it_trusts_the_certificates_that_the_client_would() {
    let (_collector, machine) = with_certificate(|_| {});
    machine.doctor(&[]).assert("FAULT", "cannot be reached");
    machine.with(TRUST).doctor(&[]).assert("ok", "took an empty export");

    let other_name = CertificateParams::new(["other.invalid".to_owned()]).unwrap();
    let (_collector, machine) = with_certificate(|params| *params = other_name);
    machine.with(TRUST).doctor(&[]).assert("FAULT", "cannot be reached");
}

#[test]
fn a_certificate_that_only_the_client_takes_is_no_fault_and_has_its_cure_named() {
    for (form, (collector, machine)) in [
        ("(CA:TRUE)", with_certificate(|params| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained))),
        ("has no subjectAltName", with_certificate(|params| params.subject_alt_names.clear())),
    ] {
        let mut command = Command::new(BINARY);
        command
            .args(["sessions", "--url", &collector.web_url(), "--ca-file"])
            .arg(collector.folder.path().join("cert"));
        let said = String::from_utf8(command.env_clear().output().unwrap().stderr).unwrap();
        assert!(said.contains(form) && said.contains("basicConstraints=CA:FALSE"), "{said}");

        machine.doctor(&[]).assert("FAULT", "cannot be reached");
        machine.with(TRUST).doctor(&[]).assert("warning", form);
    }
}

/// A proxy that tunnels to the collector, if it is asked for `collector.invalid:4318` with the password of `me:p@ss`.
fn proxy_to(collector: &Collector) -> String {
    let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), collector.otlp.clone());
    let address = listener.local_addr().unwrap().to_string();
    let pipe = |mut from: TcpStream, mut to: TcpStream| std::thread::spawn(move || std::io::copy(&mut from, &mut to));
    std::thread::spawn(move || {
        for mut near in listener.incoming().flatten() {
            let lines = BufReader::new(&near).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            if head.starts_with("CONNECT collector.invalid:4318 ") && head.contains("Basic bWU6cEBzcw==") {
                let far = TcpStream::connect(&target).unwrap();
                near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                pipe(near.try_clone().unwrap(), far.try_clone().unwrap());
                pipe(far, near);
            }
        }
    });
    address
}

#[test]
fn it_takes_the_proxy_of_the_settings_except_to_this_machine() {
    let collector = guarded_collector(|_| {});
    let proxy = proxy_to(&collector);
    let in_shell = format!("HTTP_PROXY=http://{proxy}");
    Machine::reporting_to(&collector.otlp_url()).with(&[&in_shell]).doctor(&[]).assert_well_without(&proxy);

    let behind = Machine::reporting_to("http://collector.invalid:4318").with(&[&in_shell]);
    behind.doctor(&[]).assert("FAULT", &format!("through http://{proxy} in HTTP_PROXY (from the environment)"));
    let env = json!({ "HTTPS_PROXY": format!("http://me:p%40ss@{proxy}") });
    let verdict = behind.with_env_in("home/.claude/settings.json", env).doctor(&[]);
    verdict.assert("ok", "settings.json) to http://collector.invalid:4318/v1/logs, which took an empty export");
    verdict.assert_well_without("p%40ss");
}

#[test]
fn no_proxy_is_read_as_the_client_reads_it() {
    for (list, is_direct) in [
        ("*", true),
        ("a.invalid, OTLP.corp.invalid", true),
        ("a.invalid .corp.invalid", true),
        (".otlp.corp.invalid", true),
        ("otlp.corp.invalid:443", true),
        ("otlp.corp.invalid:80", false),
        ("corp.invalid", false),
        ("*.corp.invalid", false),
    ] {
        let machine = Machine::reporting_to("https://otlp.corp.invalid").with(&["HTTPS_PROXY=http://proxy.invalid"]);
        let verdict = machine.with_env_in("home/.claude/settings.json", json!({ "NO_PROXY": list })).offline("2.1.358");
        verdict.assert("note", if is_direct { "The logs go to" } else { "The logs go through http://proxy.invalid" });
    }
    unconnected().with(&["https_proxy=socks5://proxy.invalid"]).offline("2.1.358").assert("FAULT", "https_proxy (from");
}
