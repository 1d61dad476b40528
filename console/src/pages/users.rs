//! The home's users, for an admin to add and remove.

use axum::response::Response;
use maud::{Markup, html};
use qlive_reports::tr;
use qlive_runtime::control::{Role, User, Users};

use crate::{
    forms::Fields,
    parts::{table, text},
    view::View,
};

pub(crate) fn page(view: &View<'_>, _: &Fields) -> Response {
    view.admin_page(view.t("Users", "用户"), || {
        let fields = html! {
            (super::deploy::name_field(view))
            label { (view.t("Role", "权限")) select name="role" { @for role in Role::ALL { option value=(role) { (view.term(role)) } } } }
            button.primary { (view.t("Add", "添加")) }
            output data-keep {}
        };
        html! {
            section #users .card { @match Users::read(&view.service.context.home) {
                Ok(users) => (list(view, &users)),
                Err(cause) => (view.failure(cause)),
            } }
            section #add-user .card {
                h2 { (view.t("Add a user", "添加用户")) }
                p.quiet { (view.t(
                    "A viewer reads. A trader also answers plans, halts and enters trades. An admin also deploys, settles and manages users.",
                    "只读用户只能查看。交易员还可以审批、停止交易和录入成交。管理员还可以部署、处理账目差异和管理用户。",
                )) }
                (view.form("add-user", "row", &fields))
            }
        }
    })
}

fn list(view: &View<'_>, users: &Users) -> Markup {
    let row = |(name, user): (&String, &User)| {
        let fields = html! {
            input type="hidden" name="name" value=(name);
            button data-confirm=(tr!(view.language, "Remove {name}? Their token stops working at once.", "删除 {name}？其令牌将立即失效。")) { (view.t("Remove", "删除")) }
        };
        let removal = html! { @if *name != view.visitor.caller.name { (view.form("remove-user", "", &fields)) } };
        (format!("user-{name}"), [text(name), text(view.term(user.role)), removal])
    };
    let columns = [(view.t("Name", "名称"), ""), (view.t("Role", "权限"), ""), ("", "actions")];
    html! { div.compact { (table(columns, users.users.iter().map(row), view.t("There is no user but the owner.", "除所有者外还没有其他用户。"))) } }
}
