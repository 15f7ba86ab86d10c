//! The alert rules and the dashboard, judged by Prometheus.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rsm_tests::{Controlled, Process, Run, Served, checkout};
use serde_json::{Value, json};

fn shipped(name: &str) -> PathBuf {
    checkout().join("packaging/monitoring").join(name)
}

fn between(text: &str, start: &str, end: char) -> Option<String> {
    Some(text.split_once(start)?.1.split_once(end)?.0.to_owned())
}

#[test]
#[ignore = "needs promtool"]
fn the_alerts_fire_when_they_should_and_only_then() {
    let cases = checkout().join("tests/monitoring/alerts.test.yml");
    Command::new("promtool")
        .args(["test", "rules"])
        .arg(&cases)
        .succeeds();
    let [rules, cases] =
        [shipped("alerts.yml"), cases].map(|file| fs::read_to_string(file).unwrap());
    for name in rules
        .lines()
        .filter_map(|line| line.split_once("- alert: "))
    {
        assert!(
            cases.contains(&format!("alertname: {}", name.1)),
            "{} has no test",
            name.1
        );
    }
}

struct Prometheus {
    process: Process,
    url: String,
}

impl Prometheus {
    fn scraping(manager: &mut Controlled, fabric: &Served) -> Self {
        manager.process.wait_for_output("/metrics");
        let target = between(&manager.process.stderr(), "http://", '/').unwrap();
        let config = json!({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [shipped("alerts.yml")],
            "scrape_configs": [{"job_name": "rsm", "static_configs": [{"targets": [target]}]}],
        });
        fs::write(fabric.folder().join("prometheus.yml"), config.to_string()).unwrap();
        let mut process = Command::new("prometheus")
            .args([
                "--config.file=prometheus.yml",
                "--storage.tsdb.path=data",
                "--web.listen-address=127.0.0.1:0",
            ])
            .current_dir(fabric.folder())
            .start();
        process.wait_for_output("ready to receive");
        let address = between(&process.stderr(), "\"Listening on\" address=", '\n').unwrap();
        Self {
            process,
            url: format!("http://{}", address.trim()),
        }
    }

    /// Waits until a query gives a series, and returns the first one's labels.
    #[track_caller]
    fn labels(&mut self, query: &str) -> Value {
        let mut labels = Value::Null;
        self.process.wait_until(query, |_| {
            let mut ask = Command::new("promtool");
            let answer = ask
                .args(["query", "instant", "--format=json", &self.url, query])
                .env("no_proxy", "*")
                .succeeds();
            labels = serde_json::from_str::<Value>(&answer).unwrap()[0]["metric"].clone();
            !labels.is_null()
        });
        labels
    }
}

#[test]
#[ignore = "needs prometheus"]
fn every_query_of_the_dashboard_has_data_and_the_alerts_see_a_real_manager() {
    let fabric = Served::new("ft2:4");
    let mut manager = Controlled::start(fabric.rsm("h0").args(["--metrics", "127.0.0.1:0"]));
    let mut prometheus = Prometheus::scraping(&mut manager, &fabric);
    manager.wait_role("master");
    fabric.order("pull leaf1:3");

    let dashboard: Value =
        serde_json::from_slice(&fs::read(shipped("dashboard.json")).unwrap()).unwrap();
    assert_eq!(
        dashboard["templating"]["list"][1]["query"],
        "label_values(rsm_build_info, job)"
    );
    assert_eq!(prometheus.labels("rsm_build_info")["job"], "rsm");
    let panels = dashboard["panels"].as_array().unwrap();
    assert!(!panels.is_empty());
    for target in panels
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap())
    {
        let query = target["expr"]
            .as_str()
            .unwrap()
            .replace("$job", "rsm")
            .replace("$__rate_interval", "1m");
        // The fallback would hide a wrong name.
        let labels = prometheus.labels(&query.replace(" or vector(0)", ""));
        let legend = target["legendFormat"].as_str().unwrap_or_default();
        for label in legend
            .split("{{")
            .skip(1)
            .filter_map(|rest| rest.split_once("}}"))
        {
            assert!(
                labels[label.0].is_string(),
                "{query} has no {}: {labels}",
                label.0
            );
        }
    }

    let rules = fs::read_to_string(shipped("alerts.yml")).unwrap();
    let words = rules.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    for name in words.filter(|word| word.starts_with("rsm_")) {
        prometheus.labels(name);
    }
    prometheus.labels(r#"ALERTS{alertname="RsmProblem", kind="missing"}"#);
    prometheus.labels(r#"absent(ALERTS{alertname="RsmNoMaster"})"#);
    manager.process.kill();
    prometheus.labels(r#"ALERTS{alertname="RsmNoMaster", job="rsm"}"#);
}
