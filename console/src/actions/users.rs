//! Adds and removes users.

use qlive_reports::tr;
use qlive_runtime::{
    control::{Role, Users},
    locked,
};
use tonic::Status;

use super::{Action, Answer, Answered, invalid};

fn change<T>(action: &Action<'_>, change: impl FnOnce(&mut Users, &str) -> Result<T, Status>) -> Result<T, Status> {
    action.require(Role::Admin)?;
    let home = &action.service.context.home;
    let _alone = locked(&action.console.changing_users);
    let mut users = Users::read(home).map_err(invalid)?;
    let outcome = change(&mut users, &action.visitor.caller.name)?;
    users.write(home).map_err(|cause| Status::internal(cause.to_string()))?;
    Ok(outcome)
}

pub(super) fn add(action: &Action<'_>) -> Answered {
    let name = action.text("name");
    let token =
        change(action, |users, by| match Role::ALL.into_iter().find(|role| role.to_string() == action.text("role")) {
            Some(role) => users.add(&name, role, Some(by)).map_err(invalid),
            None => action.refuse("choose a role", "请选择权限"),
        })?;
    Ok(Answer::Noted(tr!(
        action.language,
        "{name} is added. This token is shown only now:\n{token}",
        "已添加 {name}。令牌只显示这一次：\n{token}"
    )))
}

pub(super) fn remove(action: &Action<'_>) -> Answered {
    let name = action.text("name");
    change(action, |users, by| {
        if name == by {
            return action.refuse("you cannot remove yourself", "不能删除自己");
        }
        users.remove(&name, Some(by)).map_err(invalid)
    })?;
    Ok(Answer::Done(tr!(action.language, "{name} is removed, and signed out.", "已删除 {name}，其登录已失效。")))
}
