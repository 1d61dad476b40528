//! Brings volumes to shares and amounts to CNY.

use qlive_contracts::BadInput;

use super::{options::Options, sheet::Sheet, warnings::Warnings};
use crate::{conventions::Conventions, index_codes::is_index};

const SAMPLE_ROWS: usize = 2000;
const FLAGS: &str = "--volume-unit and --amount-unit";

/// The units of volume and amount, as powers of ten of shares and CNY.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Units {
    volume: i32,
    amount: i32,
}

impl Units {
    pub(super) const PLAIN: Self = Self { volume: 0, amount: 0 };
    pub(super) const TUSHARE: Self = Self { volume: 2, amount: 3 };
    pub(super) const EASTMONEY: Self = Self { volume: 2, amount: 0 };

    pub(super) fn of_folder(conventions: &Conventions) -> Self {
        let amount_unit = conventions.amount_unit.unwrap_or(1);
        Self { volume: power_of_ten(conventions.volume_unit.shares()), amount: power_of_ten(amount_unit.into()) }
    }

    fn scale(self) -> f64 {
        10_f64.powi(self.amount - self.volume)
    }
}

fn power_of_ten(multiple: f64) -> i32 {
    multiple.log10().round() as i32
}

/// What a source says of its units, and what its vendor is known to use.
#[derive(Clone, Copy, Default)]
pub(super) struct Hints {
    volume: Option<i32>,
    amount: Option<i32>,
    vendor: Option<Units>,
}

impl Hints {
    pub(super) fn new(volume: &str, amount: &str, vendor: Option<Units>) -> Self {
        let power = |unit: &str, bases: &[(&str, i32)]| {
            let unit = unit.to_lowercase();
            let first_in =
                |words: &[(&str, i32)]| words.iter().find(|(word, _)| unit.contains(word)).map(|&(_, power)| power);
            let multiples =
                [("百万", 6), ("千万", 7), ("亿", 8), ("万", 4), ("千", 3), ("百", 2), ("thousand", 3), ("million", 6)];
            [first_in(&multiples), first_in(bases)].into_iter().flatten().reduce(|multiple, base| multiple + base)
        };
        Self {
            volume: power(volume, &[("手", 2), ("lot", 2), ("股", 0), ("share", 0)]),
            amount: power(amount, &[("元", 0), ("yuan", 0), ("cny", 0), ("rmb", 0)]),
            vendor,
        }
    }
}

pub(super) fn convert(
    sheet: &mut Sheet,
    hints: Hints,
    options: &Options,
    warnings: &mut Warnings,
) -> Result<(), BadInput> {
    for (name, power) in ["volume", "amount"].into_iter().zip(powers(sheet, hints, options, warnings)?) {
        if power != 0
            && let Some(values) = sheet.columns.0.get_mut(name)
        {
            for value in values {
                *value = shift_point(*value, power);
            }
        }
    }
    Ok(())
}

/// The powers of ten that bring the sheet's volume to shares and its amount to CNY.
pub(super) fn powers(
    sheet: &Sheet,
    hints: Hints,
    options: &Options,
    warnings: &mut Warnings,
) -> Result<[i32; 2], BadInput> {
    let volume = options.volume_unit.map(|unit| power_of_ten(unit.shares())).or(hints.volume);
    let amount = options.amount_unit.map(|unit| unit.0).or(hints.amount);
    let units = choose(sheet, Hints { volume, amount, ..hints }, warnings)?;
    Ok([units.volume, units.amount])
}

/// Amount / volume is a price of the day only in the right units, unless the prices are adjusted.
fn choose(sheet: &Sheet, hints: Hints, warnings: &mut Warnings) -> Result<Units, BadInput> {
    let stated = |units: Units| Units {
        volume: hints.volume.unwrap_or(units.volume),
        amount: hints.amount.unwrap_or(units.amount),
    };
    let can_tell = sheet.columns.amount_fits(1.0);
    let rows = (0..sheet.keys.len()).step_by(sheet.keys.len() / SAMPLE_ROWS + 1);
    let rows: Vec<usize> = rows.filter(|&row| !is_index(sheet.keys[row].0) && can_tell(row).is_some()).collect();
    let fitting = |units: Units| {
        let fits = sheet.columns.amount_fits(units.scale());
        rows.iter().filter(|&&row| fits(row) == Some(true)).count()
    };
    let is_proved = |units: &Units| fitting(*units) * 10 > rows.len() * 9;
    let usual = [0, 3, 4].into_iter().flat_map(|amount| [0, 2].map(|volume| Units { volume, amount }));
    let allowed = || hints.vendor.into_iter().chain(usual.clone()).map(stated);
    if let Some(units) = allowed().find(is_proved) {
        return Ok(units);
    }
    if let Some(Units { volume, amount }) = usual.clone().find(is_proved) {
        let volume = if volume == 0 { "shares" } else { "lots" };
        let amount = 10_u32.pow(amount as u32);
        let cause =
            format!("the stated units do not fit the prices, which show --volume-unit {volume} --amount-unit {amount}");
        return Err(BadInput::new(&sheet.place, cause));
    }
    let is_open = |name, hint: Option<i32>| hint.is_none() && sheet.columns.has(name);
    let volume_is_open = is_open("volume", hints.volume);
    let amount_is_open = is_open("amount", hints.amount);
    if hints.vendor.is_some() || !volume_is_open && !amount_is_open {
        return Ok(stated(hints.vendor.unwrap_or(Units::PLAIN)));
    }
    if rows.is_empty() {
        if volume_is_open {
            warnings
                .add(&sheet.place, "volume was taken for shares; if it counts lots of 100, pass --volume-unit lots");
        }
        if amount_is_open {
            warnings.add(&sheet.place, "amount was taken for CNY; if it counts thousands, pass --amount-unit 1000");
        }
        return Ok(stated(Units::PLAIN));
    }
    // Adjusted prices are nearest to the exchange's at one end of their history.
    let [close, volume, amount] = ["close", "volume", "amount"].map(|name| sheet.columns.get(name));
    let is_near = |units: &Units| {
        let ratio = |&row: &usize| amount.at(row) * units.scale() / volume.at(row) / close.at(row);
        rows.iter().filter(|row| (0.5..2.0).contains(&ratio(row))).count() * 10 > rows.len()
    };
    let mut near = allowed().filter(is_near);
    match near.next().filter(|&first| near.all(|other| other == first)) {
        Some(units) => {
            let warning = format!(
                "amount / volume only roughly fits the prices; volume was multiplied by {} and amount by {} \
                 ({FLAGS} settle it)",
                10_f64.powi(units.volume),
                10_f64.powi(units.amount)
            );
            warnings.add(&sheet.place, warning);
            Ok(units)
        }
        None => Err(BadInput::new(
            &sheet.place,
            format!("its prices do not show the units of volume and amount; pass {FLAGS}"),
        )),
    }
}

/// Multiplies by a power of ten in decimal, so that 774123.35 lots are exactly 77412335 shares.
pub(super) fn shift_point(value: f64, power: i32) -> f64 {
    let scale = 10_f64.powi(power + 2);
    let hundredths = (value * scale).round();
    if power >= 0 && hundredths.abs() < 1e15 && hundredths / scale == value {
        return hundredths / 100.0;
    }
    format!("{value}e{power}").parse().unwrap_or(value)
}
