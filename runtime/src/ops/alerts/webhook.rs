//! Each service's form of a message, and sending one.

use std::{io::Read, time::Duration};

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use qlive_config::{Webhook, WebhookFormat};
use qlive_gateway::{Clock, http};
use qlive_reports::{output::printable, tr};
use ring::hmac;
use serde_json::{Value, json};
use ureq::Agent;

use super::{message::Alert, receipt::Receipt};

const TIMEOUT: Duration = Duration::from_secs(10);
/// WeCom takes 2,048 bytes, which is the least of the services.
const MAX_MESSAGE_BYTES: usize = 1900;
const MAX_ANSWER_BYTES: u64 = 64 << 10;

pub(super) struct WebhookSender {
    pub(super) webhook: Webhook,
    agent: Agent,
}

/// The service answered, and did not say that it took the message.
#[derive(Debug, thiserror::Error)]
#[error("it answered {answer}")]
pub(super) struct DeliveryRefused {
    answer: String,
    pub(super) is_for_content: bool,
    /// How many alerts the message had.
    pub(super) count: usize,
}

pub fn send_test(webhook: &Webhook) -> Result<()> {
    let alert = Alert::plain("test", &tr!(webhook.language, "This is a test of alerts", "这是一条测试告警"));
    WebhookSender::new(webhook.clone()).send(&[alert], 0).map(drop)
}

impl WebhookSender {
    pub(super) fn new(webhook: Webhook) -> Self {
        Self { agent: http::agent(&webhook.url, TIMEOUT), webhook }
    }

    /// Sends as many of the first alerts as fit in one message, and returns how many that is.
    pub(super) fn send(&self, alerts: &[Alert], left_out: usize) -> Result<usize> {
        // A bot that demands a keyword can be given this one.
        let mut text = "qlive".to_owned();
        let mut count = 0;
        if left_out > 0 {
            text += &tr!(self.webhook.language, " ({left_out} alerts are left out)", "（省略了 {left_out} 条告警）");
        }
        for line in alerts.iter().map(|alert| self.inert(&alert.line())) {
            if count > 0 && text.len() + line.len() >= MAX_MESSAGE_BYTES {
                break;
            }
            text = format!("{text}\n{line}");
            count += 1;
        }
        let (url, body) = self.request(&text, &alerts[..count], Clock::HOST.now().millis());
        let sent = self.agent.post(&url).content_type("application/json; charset=utf-8").send(body.to_string());
        let mut answer = sent.map_err(|error| http::without_url(&error, &self.webhook.url))?;
        let status = answer.status();
        let mut start = Vec::new();
        answer.body_mut().as_reader().take(MAX_ANSWER_BYTES).read_to_end(&mut start)?;
        let said = String::from_utf8_lossy(&start);
        match Receipt::of(self.webhook.format, status.as_u16(), &said) {
            Receipt::Taken => Ok(count),
            receipt => {
                // An error page may repeat the address, which is a secret.
                let is_quotable = status.is_success() && said.starts_with('{');
                let detail = if is_quotable {
                    printable(&said).chars().take(200).collect()
                } else {
                    "no sign that it took the message".to_owned()
                };
                let answer = format!("{status}, with {detail}");
                Err(DeliveryRefused { answer, is_for_content: receipt == Receipt::ContentRefused, count }.into())
            }
        }
    }

    /// Escapes text, because these services read mentions and links out of it.
    fn inert(&self, text: &str) -> String {
        match self.webhook.format {
            WebhookFormat::Json => text.to_owned(),
            WebhookFormat::Slack => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
            _ => text.replace('<', "＜").replace('>', "＞").replace('@', "＠").replace("](", "] ("),
        }
    }

    fn request(&self, text: &str, alerts: &[Alert], now_ms: i64) -> (String, Value) {
        let Webhook { format, url, secret, .. } = &self.webhook;
        let sign = |key: &str, data: &str| {
            STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), data.as_bytes()))
        };
        let mut url = url.0.clone();
        let mut body = match format {
            WebhookFormat::WeCom | WebhookFormat::DingTalk => json!({"msgtype": "text", "text": {"content": text}}),
            WebhookFormat::Feishu => json!({"msg_type": "text", "content": {"text": text}}),
            WebhookFormat::Slack => json!({"text": text, "mrkdwn": false, "unfurl_links": false}),
            WebhookFormat::Json => {
                let row = |alert: &Alert| json!({"kind": alert.kind, "time": alert.at.map(|at| at.to_string()), "instance": alert.instance, "text": alert.text});
                json!({"text": text, "alerts": alerts.iter().map(row).collect::<Vec<Value>>()})
            }
        };
        match (format, secret) {
            (WebhookFormat::DingTalk, Some(secret)) => {
                let sign = sign(secret, &format!("{now_ms}\n{secret}"))
                    .replace('+', "%2B")
                    .replace('/', "%2F")
                    .replace('=', "%3D");
                url += &format!("{}timestamp={now_ms}&sign={sign}", if url.contains('?') { '&' } else { '?' });
            }
            (WebhookFormat::Feishu, Some(secret)) => {
                let seconds = (now_ms / 1000).to_string();
                body["sign"] = sign(&format!("{seconds}\n{secret}"), "").into();
                body["timestamp"] = seconds.into();
            }
            _ => {}
        }
        (url, body)
    }
}
