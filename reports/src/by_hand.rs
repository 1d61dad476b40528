//! Trading by hand: a plan goes out as a basket, and trades or weights come back as a file's content.

use std::{fs, path::Path};

use qlive_contracts::{BadInput, Book, DatedTargets, Day, Line, LineProgress, Locate, OpenPlan, Side, Verdict};
pub use qlive_market::user_files::parse_instrument;
use qlive_market::user_files::{TradeFile, read_trade_file, read_weights_file};
use qlive_policies::MarketPolicy;

const BASKET_COLUMNS: &str = "date plan_id line instrument side quantity price lowest_price highest_price reason";

/// `None` for a line that goes into the basket.
pub fn reason_to_leave_out(line: &Line, progress: &LineProgress) -> Option<String> {
    if progress.end.is_some() || progress.verdict == Some(Verdict::Rejected) {
        Some("it is over".to_owned())
    } else if line.size.is_conditional() {
        Some(format!("it depends on the day's price: {}", line.reason))
    } else {
        line.warning.as_ref().map(ToString::to_string)
    }
}

/// Returns a header, and then a row for each order. A line that is too large for one order has several.
pub fn basket(market: &MarketPolicy, open: &OpenPlan, book: &Book) -> Vec<Vec<String>> {
    let mut rows = vec![BASKET_COLUMNS.split(' ').map(str::to_owned).collect()];
    for (line, progress) in open.lines().filter(|(line, progress)| reason_to_leave_out(line, progress).is_none()) {
        let Some(board) = market.board(line.symbol) else { continue };
        let mut left = progress.quantity_of(line);
        let mut available = book.held(line.symbol);
        loop {
            let quantity = match line.side {
                Side::Buy => board.lot.largest_buy(left),
                Side::Sell => board.lot.largest_sell(left, available),
            };
            if !quantity.is_positive() {
                break;
            }
            left -= quantity;
            available -= quantity;
            let cells: [&dyn ToString; 10] = [
                &open.plan.trade_day,
                &open.plan.id,
                &line.number,
                &line.symbol,
                &line.side,
                &quantity,
                &line.price,
                &line.lowest_price,
                &line.highest_price,
                &line.reason,
            ];
            rows.push(cells.iter().map(|cell| cell.to_string()).collect());
        }
    }
    rows
}

/// A file that a person has sent.
pub struct Upload {
    pub name: String,
    pub content: Vec<u8>,
}

impl Upload {
    /// `day` is for a file with no dates.
    pub fn trades(&self, day: Option<Day>) -> Result<TradeFile, BadInput> {
        self.read(|path| read_trade_file(path, day))
    }

    pub fn weights(&self) -> Result<DatedTargets, BadInput> {
        self.read(read_weights_file)
    }

    /// The readers take a path. Of the sender's name only a plain ending is used, so it cannot choose where that is.
    fn read<T>(&self, reader: impl FnOnce(&Path) -> Result<T, BadInput>) -> Result<T, BadInput> {
        let ending = self.name.rsplit('.').next().unwrap_or_default();
        let is_plain = ending.len() <= "parquet".len() && ending.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let folder = tempfile::tempdir().at(&self.name)?;
        let path = folder.path().join("upload").with_extension(if is_plain { ending } else { "csv" });
        fs::write(&path, &self.content).at(&self.name)?;
        let named = |text: String| text.replace(&path.display().to_string(), &self.name);
        reader(&path).map_err(|error| BadInput::new(named(error.place), named(error.cause)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upload_is_read_whatever_its_name_and_an_error_gives_that_name() {
        let content = b"date,instrument,weight\n2026-01-05,SH600000,0.5\n".to_vec();
        let upload = Upload { name: "weights.a/b".to_owned(), content };
        assert_eq!(upload.weights().unwrap().largest_weight(), 0.5);
        assert!(upload.trades(None).unwrap_err().place.starts_with("weights.a/b"));
    }
}
