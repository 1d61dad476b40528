//! Reads recorded snapshots from CSV.

use std::path::Path;

use csv::StringRecord;
use qlive_contracts::{BadInput, DEPTH, Day, Level, Locate, Price, Quote, Shares, Symbol, TimeOfDay, Timestamp, files};

/// The snapshots of a file, in its order.
pub fn read_snapshots(path: &Path) -> Result<Vec<Quote>, BadInput> {
    let place = path.display();
    let text = files::read_text(path)?;
    let is_header = |line: &str| normalise(line).contains("cum_volume");
    let Some((skipped, header)) = text.lines().enumerate().find(|(_, line)| is_header(line)) else {
        return Err(BadInput::new(place, "not a snapshot file, as no header row has a cum_volume column"));
    };
    let separator = [b',', b';', b'\t', b'|'].into_iter().max_by_key(|&b| header.matches(char::from(b)).count());
    let body: usize = text.lines().take(skipped).map(|line| line.len() + 1).sum();
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator.unwrap_or(b','))
        .trim(csv::Trim::All)
        .flexible(true)
        .from_reader(&text.as_bytes()[body..]);
    let names: Vec<String> = reader.headers().at(&place)?.iter().map(normalise).collect();
    let layout = Layout::find(&names, path).map_err(|cause| BadInput::at_line(&place, skipped + 1, cause))?;
    let mut quotes = Vec::new();
    for record in reader.records() {
        let record = record.at(&place)?;
        let repeats_header = record.iter().any(is_header);
        if !repeats_header && record.iter().any(|cell| !cell.is_empty()) {
            let line = skipped as u64 + record.position().map_or(0, csv::Position::line);
            let cells = Cells { record: &record, names: &names };
            quotes.push(layout.quote(&cells).map_err(|cause| BadInput::at_line(&place, line, cause))?);
        }
    }
    if quotes.is_empty() {
        return Err(BadInput::new(place, "holds no snapshots"));
    }
    Ok(quotes)
}

fn normalise(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

enum Time {
    DateAndTime(usize),
    /// The exchange's time of day, with the date taken from the time of receipt.
    OfDay {
        time: usize,
        received: usize,
    },
}

enum Instrument {
    Column(usize),
    FromFileName(Symbol),
}

/// Which column holds what.
struct Layout {
    time: Time,
    instrument: Instrument,
    reference: usize,
    open: usize,
    high: usize,
    low: usize,
    last: usize,
    volume: usize,
    amount: usize,
    bids: Vec<(usize, usize)>,
    asks: Vec<(usize, usize)>,
}

impl Layout {
    fn find(names: &[String], path: &Path) -> Result<Self, String> {
        let mut named = names.iter().enumerate().filter(|(_, name)| !name.is_empty());
        if let Some((_, name)) = named.find(|&(index, name)| names[..index].contains(name)) {
            return Err(format!("there are two {name} columns"));
        }
        let column = |spellings: &[&str]| {
            let found = spellings.iter().find_map(|spelling| names.iter().position(|name| name == spelling));
            found.ok_or_else(|| format!("there is no {} column", spellings.join(" or ")))
        };
        let levels = |long: &str, short: &str| -> Result<Vec<(usize, usize)>, String> {
            let price = |n: usize| column(&[&format!("{long}{n}"), &format!("{short}p{n}")]);
            let size = |n: usize| column(&[&format!("{long}{n}_size"), &format!("{short}v{n}")]);
            (1..=DEPTH).take_while(|&n| n == 1 || price(n).is_ok()).map(|n| Ok((price(n)?, size(n)?))).collect()
        };
        let time = match column(&["server_time"]) {
            Ok(time) => Time::OfDay { time, received: column(&["local_time_ms"])? },
            Err(_) => Time::DateAndTime(column(&["time"])?),
        };
        let instrument = match column(&["instrument", "symbol"]) {
            Ok(index) => Instrument::Column(index),
            Err(missing) => {
                let stem = path.file_stem().unwrap_or_default().to_string_lossy();
                let symbol = stem.split(['_', '-', ' ']).find_map(|part| part.parse().ok());
                Instrument::FromFileName(symbol.ok_or(format!("{missing}; add one, or name the file SH600000_...csv"))?)
            }
        };
        Ok(Self {
            time,
            instrument,
            reference: column(&["prev_close"])?,
            open: column(&["open"])?,
            high: column(&["high"])?,
            low: column(&["low"])?,
            last: column(&["last", "price"])?,
            volume: column(&["cum_volume"])?,
            amount: column(&["cum_amount"])?,
            bids: levels("bid", "b")?,
            asks: levels("ask", "s")?,
        })
    }

    fn quote(&self, cells: &Cells<'_>) -> Result<Quote, String> {
        if cells.record.iter().skip(cells.names.len()).any(|cell| !cell.is_empty()) {
            return Err(format!("{} cells under a header of {}", cells.record.len(), cells.names.len()));
        }
        let at = match self.time {
            Time::DateAndTime(index) => cells.read(index, |text| {
                let (day, time) = text.split_once([' ', 'T']).ok_or(format!("{text:?} needs a date and a time"))?;
                Ok(day.parse::<Day>()?.at(time.trim_end_matches("+08:00").parse()?))
            })?,
            Time::OfDay { time, received } => {
                let received = cells.read(received, |text| Timestamp::checked(number(text)? as i64))?;
                received.day().at(cells.read(time, str::parse::<TimeOfDay>)?)
            }
        };
        let levels = |columns: &[(usize, usize)]| -> Result<[Level; DEPTH], String> {
            let mut levels = [Level::default(); DEPTH];
            for (level, &(price, size)) in levels.iter_mut().zip(columns) {
                *level = Level { price: cells.price(price)?, size: cells.shares(size)? };
            }
            Ok(levels)
        };
        let quote = Quote {
            symbol: match self.instrument {
                Instrument::Column(index) => cells.read(index, str::parse)?,
                Instrument::FromFileName(symbol) => symbol,
            },
            at,
            reference: cells.price(self.reference)?,
            open: cells.price(self.open)?,
            high: cells.price(self.high)?,
            low: cells.price(self.low)?,
            last: cells.price(self.last)?,
            volume: cells.shares(self.volume)?,
            amount_cents: (cells.read(self.amount, number)? * 100.0).round() as i64,
            bids: levels(&self.bids)?,
            asks: levels(&self.asks)?,
        };
        quote.validate()?;
        Ok(quote)
    }
}

struct Cells<'a> {
    record: &'a StringRecord,
    names: &'a [String],
}

impl Cells<'_> {
    fn read<T>(&self, index: usize, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, String> {
        let cell = self.record.get(index).ok_or_else(|| "the row ends before it".to_owned());
        cell.and_then(parse).map_err(|cause| format!("column {}: {cause}", self.names[index]))
    }

    fn price(&self, index: usize) -> Result<Price, String> {
        self.read(index, |text| Price::from_yuan(number(text)?).ok_or(format!("{text} is not a price")))
    }

    fn shares(&self, index: usize) -> Result<Shares, String> {
        self.read(index, |text| match number(text)? {
            whole if whole.fract() == 0.0 => Ok(Shares(whole as i64)),
            _ => Err(format!("{text} is not a whole number of shares")),
        })
    }
}

fn number(text: &str) -> Result<f64, String> {
    let value = text.parse().ok().filter(|value| (0.0..1e15).contains(value));
    value.ok_or_else(|| format!("{text:?} is not a plain number such as 1234.5"))
}
