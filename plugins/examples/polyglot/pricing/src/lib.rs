//! The pricing plugin adds up the lines that the intake plugin parsed.

use serde::{Deserialize, Serialize};
use wasmbus::{AnyBody, Context, Error, Result};

wasmbus::plugin!(|plugin| {
    plugin.handle("price", "invoice.price", price);
});

#[derive(Deserialize)]
struct Line {
    quantity: u64,
    cents: u64,
}

/// In cents.
#[derive(Serialize)]
struct Totals {
    net: u64,
    vat: u64,
    gross: u64,
}

fn price(cx: &mut Context, _: AnyBody) -> Result<Totals> {
    let lines: Vec<Line> = cx.result("lines")?.unwrap_or_default();
    if lines.is_empty() {
        return Err(Error::permanent("there is nothing to bill").with_code("empty"));
    }
    let vat_percent = wasmbus::config("vat_percent")?.unwrap_or(0);
    add_up(&lines, vat_percent).ok_or_else(|| Error::permanent("the total is too large"))
}

fn add_up(lines: &[Line], vat_percent: u64) -> Option<Totals> {
    let net = lines.iter().try_fold(0u64, |sum, line| {
        sum.checked_add(line.quantity.checked_mul(line.cents)?)
    })?;
    // Half a cent rounds up.
    let vat = net.checked_mul(vat_percent)?.checked_add(50)? / 100;
    let gross = net.checked_add(vat)?;
    Some(Totals { net, vat, gross })
}
