//! Users and their roles, approvals by two people, and the kill switches.

use std::{fs, thread};

use serde_json::{Value, json};

use crate::support::*;

fn lines(folder: &Folder, plan: &str) -> Vec<Value> {
    folder.list(&format!("plans {plan}"))[0]["lines"].as_array().unwrap().clone()
}

fn switches(folder: &Folder) -> Vec<Vec<String>> {
    project(folder.daemon_status()["halts"].as_array().unwrap(), "scope strength who")
}

#[test]
fn each_role_may_do_its_own_part_and_a_removed_user_nothing() {
    let (folder, _daemon, address) = Folder::with_certified_daemon(|_| ());
    folder.run(&format!("{DEPLOY_ON_PAPER} --name a --stage approve"));
    folder.serve(&address, "2026-01-05");
    let [viewer, trader, admin] = ["viewer", "trader", "admin"].map(|role| folder.add_user(role, role));
    let stored = fs::read_to_string(folder.join("home/users.json")).unwrap();
    assert!([&viewer, &trader, &admin].iter().all(|token| token.len() >= 32 && !stored.contains(&**token)));
    for name in ["viewer", "owner", "qlive"] {
        assert_eq!(folder.attempt(&format!("users add {name} --role admin"), &[]).0, 2, "{name}");
    }

    let deploy = format!("{DEPLOY_ON_PAPER} --name b --stage advice");
    let for_traders = [
        "shrink a-20260106 --percent 50",
        "reject a-20260106 --line 1",
        "approve a-20260106",
        "halt",
        "resume",
        "stage a advice",
    ];
    let for_admins = [
        &deploy,
        "stage a auto --override-gates --reason test",
        "capital a --add 100",
        "policies use a --risk-policy risk_research_v1",
        "retire b",
    ];
    for (commands, needed, refused, allowed) in
        [(&for_traders[..], "trader", &viewer, &trader), (&for_admins[..], "admin", &trader, &admin)]
    {
        for line in commands {
            let (code, said) = folder.attempt_as(refused, line);
            assert!(code == 2 && said.contains(&format!("needs the role {needed}")), "{line}: {said}");
            let (code, said) = folder.attempt_as(allowed, line);
            assert_eq!(code, 0, "{line}: {said}");
        }
    }
    folder.run("users remove admin");
    assert!(folder.attempt_as(&admin, "halt").1.contains("the token is missing or wrong"));
    assert_eq!(project(&folder.list("users list"), "user role"), [["trader", "trader"], ["viewer", "viewer"]]);
    folder.run("audit");
}

#[test]
fn a_large_plan_needs_two_people_however_often_one_of_them_agrees() {
    let (folder, _daemon, address) = Folder::with_certified_daemon(|folder| {
        folder.own_policy("risk", &[("two_people_above: null", "two_people_above: \"1000000\"")]);
    });
    let [one, other] = ["one", "other"].map(|name| folder.add_user(name, "trader"));
    folder.run(&format!("{DEPLOY_ON_PAPER} --name a --stage approve --risk-policy risk_own_v1"));
    folder.serve(&address, "2026-01-05");
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let (code, said) = folder.attempt_as(&one, "approve a-20260106");
                assert!(code == 0 && said.contains("a second person's: 8"), "{said}");
            });
        }
    });
    for line in ["approve a-20260106 --line 1,2", "shrink a-20260106 --line 2 --quantity 300 --reason thin"] {
        assert_eq!(folder.attempt_as(&other, line).0, 0);
    }
    let planned = lines(&folder, "a-20260106");
    assert_eq!((&planned[0]["approved_by"], &planned[2]["approved_by"]), (&json!(["one", "other"]), &json!(["one"])));

    folder.serve(&address, "2026-01-06");
    let fills = folder.list("fills");
    assert_eq!((project(&fills, "line").concat(), &fills[1]["quantity"]), (vec!["1".into(), "2".into()], &json!(300)));
    let why: Value = serde_json::from_str(&folder.run(&format!("why {} --json", text(&fills[1]["order_id"])))).unwrap();
    let expected = [["approved", "one", ""], ["approved", "other", ""], ["shrunk", "other", "thin"]];
    assert_eq!(project(why["decisions"].as_array().unwrap(), "act who reason"), expected);
}

#[test]
fn a_file_in_the_home_throws_switches_that_only_a_person_lifts() {
    let (folder, daemon, address) = Folder::with_certified_daemon(|_| ());
    folder.run(&format!("{DEPLOY_ON_PAPER} --name a --stage auto"));
    let seen = |count: usize| eventually("the switches", || Some(switches(&folder)).filter(|all| all.len() == count));
    // As Notepad saves it.
    fs::write(folder.join("home/HALT.txt"), "\u{feff}reduce-only instance a\r\n\r\nHalt instrument 600000\r\n")
        .unwrap();
    assert_eq!(seen(2), [["instance a", "reduce_only", "file"], ["instrument SH600000", "halt", "file"]]);
    folder.fails("resume --instance a", 2, &["HALT.txt still asks for that"]);
    fs::remove_file(folder.join("home/HALT.txt")).unwrap();
    folder.serve(&address, "2026-01-05");
    assert!(folder.list("orders").is_empty());
    assert!(lines(&folder, "a-20260105").iter().all(|line| text(&line["obstacle"]).starts_with("reduce_only")));
    folder.run("resume --instance a");

    drop(daemon);
    fs::write(folder.join("home/HALT"), "stop it please").unwrap();
    let _daemon = folder.start_daemon(&format!("ws://{address}"));
    assert_eq!(switches(&folder), [["instrument SH600000", "halt", "file"], ["everything", "halt", "file"]]);
    folder.serve(&address, "2026-01-06");
    assert!(folder.list("orders").is_empty());
    fs::remove_file(folder.join("home/HALT")).unwrap();
    folder.run("resume");
    folder.serve(&address, "2026-01-07");
    assert_eq!(folder.list("positions").len(), 8);
}

#[test]
fn flattening_survives_a_restart_and_sells_only_its_scope() {
    let (folder, daemon, address) = Folder::with_certified_daemon(|_| ());
    ["a", "b"].iter().for_each(|name| _ = folder.run(&format!("{DEPLOY_ON_PAPER} --name {name} --stage auto")));
    folder.serve(&address, "2026-01-05");
    let held = project(&folder.list("positions --instance a"), "instrument").concat();
    let said = folder.run("halt --instance a --strength flatten");
    assert!(held.len() == 8 && held.iter().all(|name| said.contains(name)) && said.contains("2026-01-06"), "{said}");

    drop(daemon);
    let _daemon = folder.start_daemon(&format!("ws://{address}"));
    folder.serve(&address, "2026-01-07");
    assert!(folder.list("positions --instance a").is_empty() && folder.list("positions --instance b").len() >= 6);
    let later = folder.list("fills --instance a").into_iter().filter(|fill| fill["date"] != "2026-01-05");
    assert!(later.into_iter().all(|fill| fill["side"] == "sell" && fill["date"] == "2026-01-06"));
    folder.run("retire a");
    folder.fails("stage a approve", 2, &["retired"]);
    folder.run("audit");
}
