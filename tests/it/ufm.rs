//! UFM's partition API: OpenStack's own client, and the requests that the others send.

use std::fs;
use std::process::Command;

use rsm_tests::{Answer, Controlled, Run, Served, Web, build_dir, wait_until};
use serde_json::{Value, json};

use crate::tenants::{CLOSED, keys};

const H1: &str = "0000000000100003";
const H2: &str = "0000000000100005";
const TOKEN: &str = "0123456789abcdef0123456789abcdef";
/// `admin` and the token, in base64.
const BASIC: &str = "Authorization: Basic YWRtaW46MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

/// A manager's command, with the token and a closed default partition.
fn command(fabric: &Served, node: &str, options: &str) -> Command {
    let mut command = fabric.rsm(node);
    for (flag, file, text) in [
        ("--http-token-file", "token", TOKEN),
        ("-P", "partitions", CLOSED),
        ("-F", "options", options),
    ] {
        let file = fabric.folder().join(file);
        fs::write(&file, text).unwrap();
        fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        command.arg(flag).arg(file);
    }
    command.env("OSM_CACHE_DIR", fabric.folder().join(node));
    command
}

fn start(fabric: &Served, node: &str, role: &str, options: &str) -> Web {
    let mut web = Web::start(&mut command(fabric, node, options));
    web.manager.wait_role(role);
    web
}

/// As ib-kubernetes sends it.
fn basic(web: &Web, method: &str, path: &str, body: Value) -> Answer {
    let headers = [BASIC, "Content-Type: application/json; charset=utf-8"];
    let body = if body.is_null() {
        String::new()
    } else {
        body.to_string()
    };
    web.request(&format!("{method} /ufmRest{path}"), &headers, &body)
}

#[test]
fn ib_kubernetes_adds_ports_that_do_not_exist_and_finds_them_after_a_restart() {
    let fabric = Served::new("ft2:4");
    let mut web = start(&fabric, "h0", "master", "");
    basic(&web, "GET", "/app/ufm_version", Value::Null).json();
    let guids = ["0200000000000001", "02000000000000AB"];
    let add = json!({"pkey": "0x001A", "index0": true, "ip_over_ib": true, "membership": "full", "guids": guids});
    for _ in 0..2 {
        basic(&web, "POST", "/resources/pkeys", add.clone()).json();
    }
    wait_until("the history", || {
        let history = web.manager.ask("history").succeeds();
        history
            .matches("ordered by 127.0.0.1 through UFM's API")
            .count()
            == 1
    });
    web.manager.process.kill();

    let web = start(&fabric, "h0", "master", "");
    let list = || {
        basic(
            &web,
            "GET",
            "/resources/pkeys/?guids_data=true",
            Value::Null,
        )
        .json()
    };
    let member =
        |guid: &str| json!({"guid": guid.to_lowercase(), "index0": true, "membership": "full"});
    assert_eq!(
        list()["0x1a"],
        json!({"partition": "api_pkey_0x1a", "ip_over_ib": true, "guids": guids.map(member)})
    );
    for _ in 0..2 {
        let body = json!({"pkey": "0x001A", "guids": guids});
        basic(&web, "POST", "/actions/remove_guids_from_pkey", body).json();
    }
    assert_eq!(
        Vec::from_iter(list().as_object().unwrap().keys()),
        ["0x7fff"]
    );
}

#[test]
fn the_infrastructure_controller_binds_tunes_and_sees_a_partition_end() {
    let fabric = Served::new("ft2:4");
    let secrets = "m_key 0x5ec2e701\nsm_key 0x5ec2e702\nsa_key 0xffffffffffffffff\nqos TRUE\n";
    let web = start(&fabric, "h0", "master", secrets);
    let send = |request: &str, body: &str| {
        let (request, token) = (
            request.replace(" /", " /ufmRestV3/"),
            format!("Authorization: Basic {TOKEN}"),
        );
        web.request(&request, &[&token], body)
    };
    assert!(send("GET /app/ufm_version", "").json()["ufm_release_version"].is_string());
    let hidden = "0xfffffffffffffffe";
    assert_eq!(
        send("GET /app/smconf", "").json(),
        json!({"subnet_prefix": "0xfe80000000000000", "m_key": hidden, "sm_key": hidden, "sa_key": hidden, "m_key_per_port": false})
    );
    let ports = send("GET /resources/ports?sys_type=Computer", "").json();
    let ports = ports.as_array().unwrap();
    let port = ports.iter().find(|port| port["guid"] == H1).unwrap();
    assert_eq!(
        (ports.len(), &port["logical_state"], &port["system_name"]),
        (8, &json!("Active"), &json!("h1"))
    );
    assert!(port["lid"].as_u64() > Some(0));
    assert!(
        ["name", "systemID", "dname", "physical_state"]
            .iter()
            .all(|field| port[field].is_string())
    );

    let one = "GET /resources/pkeys/0x2fb?guids_data=true&qos_conf=true";
    assert_eq!(send(one, "").body, "{}");
    let qos = r#"{"pkey":"0x2fb","mtu_limit":4,"service_level":2,"rate_limit":200.0}"#;
    assert_eq!(send("PUT /resources/pkeys/qos_conf", qos).status, 404);
    let bind = json!({"pkey": "0x2fb", "ip_over_ib": false, "membership": "full", "index0": true, "guids": [H1]});
    send("POST /resources/pkeys", &bind.to_string()).json();
    assert_eq!(keys(&web.manager, "h1"), "0x82fb 0x7fff");
    send("PUT /resources/pkeys/qos_conf", qos).json();
    assert_eq!(
        send(one, "").json(),
        json!({"partition": "api_pkey_0x2fb", "ip_over_ib": false,
            "guids": [{"guid": H1, "index0": true, "membership": "full"}],
            "qos_conf": {"mtu_limit": 4, "service_level": 2, "rate_limit": 200.0}})
    );
    assert_eq!(
        send("GET /resources/pkeys?qos_conf=true", "").json()["0x7fff"],
        json!({"partition": "management", "ip_over_ib": true, "membership": "limited", "index0": true,
            "qos_conf": {"mtu_limit": 2, "service_level": 0, "rate_limit": 10.0}})
    );
    let unbind = json!({"pkey": "0x2fb", "guids": [H1, H2]});
    send("POST /actions/remove_guids_from_pkey", &unbind.to_string()).json();
    assert_eq!(
        (&*send(one, "").body, &*keys(&web.manager, "h1")),
        ("{}", "0x7fff")
    );
}

#[test]
fn the_guides_other_forms_work_and_default_keys_show_as_such() {
    let fabric = Served::new("ft2:4");
    let web = start(&fabric, "h0", "master", "");
    let options = basic(&web, "GET", "/app/smconf", Value::Null).json();
    assert_eq!(
        [&options["m_key"], &options["sa_key"]],
        ["0x0000000000000000", "0x0000000000000001"]
    );
    for _ in 0..2 {
        let body =
            json!({"pkey": "0x5", "partition_name": "blue", "index0": false, "mtu_limit": 4});
        basic(&web, "POST", "/resources/pkeys/add", body).json();
    }
    let body = json!({"pkey": "0x5", "guids": [H1, format!("0x{H2}")], "memberships": ["limited", "full"]});
    basic(&web, "POST", "/resources/pkeys", body).json();
    assert_eq!(
        ["h1", "h2"].map(|host| keys(&web.manager, host)),
        ["0x7fff 0x0005", "0x7fff 0x8005"]
    );
    assert!(
        web.manager
            .ask("partition show blue")
            .succeeds()
            .contains("IPoIB, MTU 4096")
    );
    assert_eq!(
        basic(&web, "GET", "/resources/pkeys", Value::Null).json(),
        json!(["0x5", "0x7fff"])
    );
}

#[test]
fn a_bad_call_changes_nothing() {
    let fabric = Served::new("ft2:4");
    let web = start(&fabric, "h0", "master", "");
    basic(
        &web,
        "POST",
        "/resources/pkeys",
        json!({"pkey": "0x5", "guids": [H1]}),
    )
    .json();
    let list = || basic(&web, "GET", "/resources/pkeys?guids_data=true", Value::Null).json();
    let before = list();
    for (request, body, status, cause) in [
        (
            "POST /resources/pkeys",
            json!({"pkey": "0x7fff", "guids": [H2]}),
            400,
            "default partition",
        ),
        (
            "POST /resources/pkeys",
            json!({"pkey": "5", "guids": [H2]}),
            400,
            "P_Key",
        ),
        (
            "POST /resources/pkeys",
            json!({"pkey": "0x5", "guids": [H2, "h3"]}),
            400,
            "no port GUID",
        ),
        (
            "POST /resources/pkeys",
            json!({"pkey": "0x5", "guids": [H2], "memberships": []}),
            400,
            "each GUID",
        ),
        (
            "POST /resources/pkeys",
            json!({"pkey": "0x5", "guids": [H2], "membership": "half"}),
            400,
            "limited",
        ),
        (
            "PUT /resources/pkeys",
            json!({"pkey": "0x5"}),
            400,
            "`guids`",
        ),
        (
            "PUT /resources/pkeys/qos_conf",
            json!({"pkey": "0x5", "mtu_limit": 3}),
            400,
            "no MTU",
        ),
        (
            "PUT /resources/pkeys/qos_conf",
            json!({"pkey": "0x5", "service_level": 1}),
            409,
            "QoS",
        ),
        (
            "POST /actions/remove_guids_from_pkey",
            json!({"pkey": "0x5", "guids": []}),
            400,
            "empty",
        ),
        (
            "DELETE /resources/pkeys/0x5/guids/",
            Value::Null,
            404,
            "only the calls",
        ),
        (
            "DELETE /resources/pkeys/",
            Value::Null,
            404,
            "only the calls",
        ),
        (
            "DELETE /resources/pkeys/0xffff",
            Value::Null,
            400,
            "default partition",
        ),
    ] {
        let (method, path) = request.split_once(' ').unwrap();
        let answer = basic(&web, method, path, body);
        assert!(
            answer.status == status && answer.body.contains(cause),
            "{request}: {answer:?}"
        );
    }
    for request in [
        "GET /ufmRest/app/ufm_version",
        "DELETE /ufmRestV3/resources/pkeys/0x5",
    ] {
        for headers in [
            &[][..],
            &["Authorization: "],
            &["Authorization: Basic YWRtaW46MTIzNDU2"],
        ] {
            assert_eq!(web.request(request, headers, "").status, 401);
        }
    }
    assert_eq!(list(), before);
}

#[test]
fn a_standby_refuses_writes_and_names_the_master() {
    let fabric = Served::new("ft2:4");
    let _master = start(&fabric, "h0", "master", "");
    let standby = start(&fabric, "h7", "standby", "");
    let answer = basic(
        &standby,
        "POST",
        "/resources/pkeys",
        json!({"pkey": "0x5", "guids": [H1]}),
    );
    let error: Value = serde_json::from_str(&answer.body).unwrap();
    assert_eq!(
        (answer.status, &error["error"]["master"]["name"]),
        (503, &json!("h0"))
    );
}

#[test]
#[ignore = "needs openssl, and networking-mlnx-baremetal, which scripts/test installs"]
fn openstacks_client_drives_it_over_tls() {
    const DRIVER: &str = "import json, sys
from networking_mlnx_baremetal.ufmclient.client import UfmClient
print(json.dumps(eval('UfmClient(*sys.argv[1:5]).pkey.' + sys.argv[5])))";
    let fabric = Served::new("ft2:4");
    let words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sm \
                 -addext subjectAltName=IP:127.0.0.1 -keyout sm.key -out sm.pem";
    Command::new("openssl")
        .args(words.split(' '))
        .current_dir(fabric.folder())
        .succeeds();
    let flags = [
        "--http",
        "127.0.0.1:0",
        "--http-cert",
        "sm.pem",
        "--http-key",
        "sm.key",
    ];
    let mut manager = Controlled::start(
        command(&fabric, "h0", "")
            .args(flags)
            .current_dir(fabric.folder()),
    );
    manager.wait_role("master");
    let link = manager.ask("ctl url").succeeds();
    let client = |password: &str, call: &str| {
        let mut python = Command::new(build_dir().with_file_name("ufm-client/bin/python"));
        python.args([
            "-c",
            DRIVER,
            link.split_once("/?").unwrap().0,
            "admin",
            password,
            "sm.pem",
            call,
        ]);
        python
            .current_dir(fabric.folder())
            .env("NO_PROXY", "127.0.0.1");
        python
    };
    let call = |call: &str| serde_json::from_str::<Value>(&client(TOKEN, call).succeeds()).unwrap();
    let held = || ["h1", "h2"].map(|host| keys(&manager, host));

    // Ironic knows a port by its DHCP client ID.
    let id = "ff:00:00:00:00:00:02:00:00:02:c9:00:00:00:00:00:00:10:00:03";
    call(&format!("add_guids('0x1a', ['{id}', '{H2}'])"));
    assert_eq!(held(), ["0x801a 0x7fff"; 2]);
    assert_eq!(call("list(True)")["0x1a"]["guids"][0]["guid"], H1);
    assert_eq!(call("list()"), json!(["0x1a", "0x7fff"]));
    call(&format!("update('0x1a', ['{H2}'], full_membership=False)"));
    assert_eq!(held(), ["0x7fff", "0x7fff 0x001a"]);
    assert_eq!(
        call("get('0x1a', True)")["guids"],
        json!([{"guid": H2, "index0": false, "membership": "limited"}])
    );
    call(&format!("add_guids('0x1a', ['{H1}'])"));
    call(&format!(
        "remove_guids('0x1a', ['{H2}', '0200000000000001'])"
    ));
    assert_eq!(held(), ["0x801a 0x7fff", "0x7fff"]);
    assert!(
        client("wrong", "delete('0x1a')")
            .fails_with(1)
            .contains("AccessError")
    );
    for _ in 0..2 {
        call("delete('0x1a')");
    }
    assert_eq!(
        (held(), call("get('0x1a')")),
        (["0x7fff"; 2].map(String::from), json!({}))
    );
}
