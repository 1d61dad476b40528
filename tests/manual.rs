//! Holds the manual's lists of names to the program's.

use std::fs;

use qlive_contracts::RefusalCode;
use qlive_testkit::repository;

use crate::support::*;

fn page(name: &str) -> String {
    fs::read_to_string(repository().join("docs").join(name)).unwrap()
}

#[test]
fn every_refusal_code_is_explained() {
    let page = page("trading.md");
    RefusalCode::ALL.iter().for_each(|code| assert!(page.contains(&format!("| `{code}` |")), "{code}"));
}

#[test]
fn the_listings_have_exactly_the_documented_fields() {
    let (folder, page) = (Folder::new(), page("commands.md"));
    folder.run("demo --home home --headless --stage auto --days 2");
    let mut rows =
        ["fills", "orders", "positions", "plans", "audit"].map(|listing| folder.list(listing).remove(0)).to_vec();
    rows.push(rows[3]["lines"][0].clone());
    rows.extend(folder.list("status").into_iter().chain(folder.list("account")));
    for row in rows {
        let fields: Vec<&str> =
            row.as_object().unwrap().keys().map(String::as_str).filter(|&key| key != "kind").collect();
        assert!(page.contains(&format!("`{}`", fields.join(" "))), "{fields:?}");
    }
}
