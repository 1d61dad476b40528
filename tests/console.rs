//! The console over plain HTTP: who is let in, and what text becomes. `python/tests/console/` uses a browser.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    path::Path,
};

use crate::support::*;

const PAGES: [&str; 18] = [
    "/",
    "/overview",
    "/plans",
    "/plans/a-20260106",
    "/fills",
    "/stocks/SH609900",
    "/account",
    "/instances/a",
    "/orders",
    "/orders.csv",
    "/positions",
    "/risk",
    "/instances",
    "/gap",
    "/bundles",
    "/research",
    "/audit",
    "/audit.csv",
];

#[derive(Clone)]
struct Visitor {
    address: String,
    cookie: String,
}

impl Visitor {
    fn of(daemon: &Running) -> Self {
        let address = daemon.word_after("serving the console on http://").trim_end_matches(';').to_owned();
        Self { address, cookie: String::new() }
    }

    /// The status, and the whole answer. `headers` may replace the host.
    fn ask(&self, method: &str, path: &str, headers: &str, body: &str) -> (u16, String) {
        let host = if headers.contains("Host:") { String::new() } else { format!("Host: {}\r\n", self.address) };
        let (cookie, length, mut stream) = (&self.cookie, body.len(), TcpStream::connect(&self.address).unwrap());
        let form = format!("Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {length}\r\n");
        let request = format!("{method} {path} HTTP/1.0\r\n{host}{headers}Cookie: {cookie}\r\n{form}\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        _ = stream.read_to_string(&mut answer);
        (answer[9..12].parse().unwrap(), answer)
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.ask("GET", path, "", "")
    }

    fn signed_in(&self, token: &str) -> Self {
        let (status, answer) = self.ask("POST", "/sign-in", "", &format!("token={token}"));
        assert!(status == 303 && answer.contains("HttpOnly"), "{answer}");
        Self { cookie: after(&answer, "set-cookie: ", ';'), ..self.clone() }
    }

    fn form_key(&self) -> String {
        format!("form_key={}", after(&self.get("/").1, "name=\"form_key\" value=\"", '"'))
    }
}

fn after(text: &str, marker: &str, end: char) -> String {
    text.split_once(marker).unwrap().1.split(end).next().unwrap().to_owned()
}

#[test]
fn only_a_signed_in_trader_on_the_consoles_own_page_can_act() {
    let (folder, daemon, address) = Folder::with_certified_daemon(|_| ());
    folder.run(&format!("{DEPLOY_ON_PAPER} --name a --stage approve"));
    folder.serve(&address, "2026-01-05");
    let (stranger, plan) = (Visitor::of(&daemon), folder.list("plans").pop().unwrap());
    let [viewer, trader] = ["viewer", "trader"].map(|role| stranger.signed_in(&folder.add_user(role, role)));
    for page in PAGES {
        assert_eq!((stranger.get(page).0, viewer.get(page).0), (401, 200), "{page}");
    }
    assert_eq!(stranger.get("/events").0, 401);

    let fields = format!("scope=everything&plan=a-20260106&hash={}&percent=50", text(&plan["hash"]));
    let act = |who: &Visitor, action: &str, headers: &str, key: &str| {
        who.ask("POST", &format!("/act/{action}"), headers, &format!("{key}&{fields}&instance=a&stage=advice")).0
    };
    let key = trader.form_key();
    for action in ["approve", "reject", "shrink", "halt", "resume", "stage"] {
        assert_eq!((act(&stranger, action, "", &key), act(&viewer, action, "", &viewer.form_key())), (401, 403));
        assert_eq!((act(&trader, action, "", ""), act(&trader, action, "", &viewer.form_key())), (403, 403));
        for header in ["Host: other.test", "Origin: http://other.test", "Origin: null", "Sec-Fetch-Site: same-site"] {
            assert_eq!(act(&trader, action, &format!("{header}\r\n"), &key), 403, "{action} with {header}");
        }
    }
    assert_eq!(trader.ask("GET", "/", "Host: other.test\r\n", "").0, 403);
    assert_eq!(act(&trader, "halt", "", &format!("{key}&reason={}", "x".repeat(40_000))), 413);
    let other_plan = format!("{key}&plan=a-20260106&hash={}", "0".repeat(64));
    assert_eq!(trader.ask("POST", "/act/approve", "", &other_plan).0, 422);
    assert!(folder.list("plans").pop().unwrap() == plan && folder.instance("a")["halted"] == false);

    assert_eq!(act(&trader, "halt", &format!("Origin: http://{}\r\n", trader.address), &key), 303);
    assert_eq!(folder.daemon_status()["halts"][0]["who"], "trader");
    assert!(trader.get("/preferences?language=zh&back=//other.test").1.contains("location: /\r\n"));
    folder.run("users remove trader");
    viewer.ask("POST", "/sign-out", "", &viewer.form_key());
    assert_eq!((trader.get("/").0, viewer.get("/").0), (401, 401));
}

#[test]
fn every_other_action_needs_its_role_and_the_forms_key() {
    let (folder, daemon, _) = Folder::with_certified_daemon(|_| ());
    folder.run(&format!("{DEPLOY_ON_PAPER} --name a --stage approve"));
    let stranger = Visitor::of(&daemon);
    let [viewer, trader, admin] =
        ["viewer", "trader", "admin"].map(|role| stranger.signed_in(&folder.add_user(role, role)));
    let fields =
        "instance=a&name=viewer&role=admin&capital=5&from=2000000&reason=why&fill=M1&disagreement=1&content=YQ==";
    let act = |who: &Visitor, action: &str, key: &str| {
        who.ask("POST", &format!("/act/{action}"), "", &format!("{key}&{fields}")).0
    };
    let before = (folder.instance("a"), folder.list("users list"));

    let for_admins = "deploy go-live replace roll-back capital acknowledge retire settle add-user remove-user";
    let for_traders = "void upload/trades upload/targets";
    for (actions, too_low) in [(for_admins, &trader), (for_traders, &viewer)] {
        for action in actions.split(' ') {
            let statuses =
                [act(&stranger, action, ""), act(too_low, action, &too_low.form_key()), act(&admin, action, "")];
            assert_eq!(statuses, [401, 403, 403], "{action}");
        }
    }
    for page in ["/users", "/deploy"] {
        assert_eq!((trader.get(page).0, admin.get(page).0), (403, 200), "{page}");
    }
    assert_eq!(admin.ask("POST", "/act/remove-user", "", &format!("{}&name=admin", admin.form_key())).0, 422);
    assert_eq!((folder.instance("a"), folder.list("users list")), before);
    for page in ["/plans/none", "/plans/none/basket.csv", "/orders/E9N9", "/stocks/none", "/instances/none"] {
        assert_eq!(viewer.get(page).0, 404, "{page}");
    }
}

#[test]
fn a_link_works_once_and_a_session_outlives_the_daemon_without_being_on_disk() {
    let (folder, daemon, address) = Folder::with_certified_daemon(|_| ());
    let stranger = Visitor::of(&daemon);
    let token = after(&folder.run("console"), "token=", '\n');
    let owner = stranger.signed_in(&token);
    assert_eq!(stranger.get(&format!("/sign-in?token={token}")).0, 401);
    let user_token = folder.add_user("desk", "trader");
    let elsewhere = stranger.ask("POST", "/sign-in", "", &format!("token={user_token}&back=//other.test"));
    assert!(elsewhere.1.contains("location: /\r\n"));
    let leaver = stranger.signed_in(&user_token);
    leaver.ask("POST", "/sign-out", "", &leaver.form_key());
    let key = owner.form_key();

    drop(daemon);
    let stored = fs::read_to_string(folder.join("home/console.json")).unwrap();
    assert!(!stored.contains(&after(&owner.cookie, "=", ';')) && !stored.contains(&after(&key, "=", ';')));
    folder.run("backup --out backup");
    assert!(folder.join("backup/home/qlive.yaml").exists() && !folder.join("backup/home/console.json").exists());
    let daemon = folder.start_daemon(&format!("ws://{address}"));
    let [owner, leaver] = [owner, leaver].map(|visitor| Visitor { cookie: visitor.cookie, ..Visitor::of(&daemon) });
    assert_eq!(
        (owner.ask("POST", "/act/halt", "", &format!("{key}&scope=everything")).0, leaver.get("/").0),
        (303, 401)
    );

    drop(daemon);
    fs::write(folder.join("home/console.json"), "damaged").unwrap();
    let daemon = folder.start_daemon(&format!("ws://{address}"));
    assert_eq!(Visitor { cookie: owner.cookie, ..Visitor::of(&daemon) }.get("/").0, 401);
}

#[test]
fn guessing_is_slowed_and_other_machines_need_tls() {
    let (folder, daemon, _) = Folder::with_certified_daemon(|_| ());
    let (stranger, link) = (Visitor::of(&daemon), folder.run("console"));
    assert_eq!(stranger.get(link.trim().split_once(&stranger.address).unwrap().1).0, 303);
    let answers: Vec<u16> = (0..20).map(|guess| stranger.get(&format!("/sign-in?token={guess}")).0).collect();
    assert!(answers[..9] == [401; 9] && answers.contains(&429), "{answers:?}");

    drop(daemon);
    folder.edit("home/qlive.yaml", "needs `tls`.\n  listen: 127.0.0.1:0", "needs `tls`.\n  listen: 0.0.0.0:0");
    folder.fails("run", 2, &["qlive.yaml", "tls"]);
}

#[test]
fn names_and_reasons_stay_text_in_pages_and_sheets() {
    const MARKUP: &str = "=1+1<i>\"x";
    let (folder, daemon, address) = Folder::with_certified_daemon(|folder| {
        let stocks = qlive_market::synthetic::generate(qlive_market::synthetic::DEMO_SEED).instruments;
        let rows: String = stocks.iter().map(|stock| format!("{},<i>name,<i>trade\n", stock.symbol)).collect();
        fs::write(folder.join("home/instruments.csv"), format!("code,name,industry\n{rows}")).unwrap();
    });
    folder.run(&format!("{DEPLOY_ON_PAPER} --name a --stage approve"));
    folder.serve(&address, "2026-01-05");
    folder.run_with("approve a-20260106 --reason {}", &[Path::new(MARKUP)]);
    folder.serve(&address, "2026-01-06");
    folder.run_with("halt --reason {}", &[Path::new(MARKUP)]);

    let viewer = Visitor::of(&daemon).signed_in(&folder.add_user("viewer", "viewer"));
    let order = format!("/orders/{}", text(&folder.list("orders")[0]["order_id"]));
    for page in PAGES.into_iter().filter(|page| !page.ends_with(".csv")).chain([&*order]) {
        let (status, answer) = viewer.get(page);
        assert!(status == 200 && answer.contains("=1+1&lt;i&gt;") && !answer.contains("<i>"), "{page}: {answer}");
    }
    assert!(viewer.get("/positions").1.contains("&lt;i&gt;name"));
    assert!(viewer.get("/audit.csv").1.contains(",\"'=1+1<i>\"\"x\""));
}

#[test]
fn the_pages_that_show_a_certificate_show_its_kind() {
    let (folder, daemon, _) = Folder::with_certified_daemon(|_| ());
    folder.run(&format!("{DEPLOY_ON_PAPER} --name a --stage approve"));
    let viewer = Visitor::of(&daemon).signed_in(&folder.add_user("viewer", "viewer"));
    for page in ["/instances", "/bundles"] {
        assert!(viewer.get(page).1.contains(">Reproduced<"), "{page}");
    }
}

#[test]
fn the_audit_trail_has_an_overridden_gate_and_the_changes_of_users() {
    let (folder, daemon, _) = Folder::with_certified_daemon(|folder| _ = folder.add_user("early", "viewer"));
    folder.run("parity export --data data --capital 15000 --out small");
    let deploy = "deploy export --name a --capital 15000 --venue paper --stage approve --certificate small";
    folder.run(&format!("{deploy} --override-gates --reason trial"));
    folder.run("users remove early");
    let token = folder.add_user("second", "trader");
    let visitor = Visitor::of(&daemon).signed_in(&token);
    for path in ["/audit", "/audit.csv"] {
        let trail = visitor.get(path).1;
        for event in [
            "(Reproduced), with its failed gates overridden: Exchange rules",
            "User early was added (Viewer)",
            "User early was removed (Viewer)",
            "User second was added (Trader)",
        ] {
            assert!(trail.contains(event), "{path} lacks {event}: {trail}");
        }
    }
}

#[test]
fn a_second_persons_halt_is_recorded_with_its_reason_and_a_repeat_is_not() {
    let folder = Folder::with_demo_bundle();
    let (daemon, _) = folder.simulated_daemon(Path::new("data"));
    let [first, second] = ["first", "second"].map(|name| folder.add_user(name, "trader"));
    for (token, line) in [(&first, "halt --reason feed"), (&second, "halt --reason news"), (&second, "halt")] {
        assert_eq!(folder.attempt_as(token, line).0, 0);
    }
    let trail = Visitor::of(&daemon).signed_in(&first).get("/audit.csv").1;
    let thrown: Vec<&str> = trail.lines().filter(|line| line.contains("Kill switch thrown")).collect();
    assert_eq!(thrown.len(), 2, "{trail}");
    assert!(thrown[0].contains(",first,") && thrown[0].ends_with(",feed"), "{trail}");
    assert!(thrown[1].contains(",second,") && thrown[1].ends_with(",news"), "{trail}");
}
