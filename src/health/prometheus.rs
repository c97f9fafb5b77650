//! A Prometheus answer against its bounds. No data is never a pass.

use serde_json::Value;

use super::Verdict;
use crate::config::check::Prometheus;
use crate::error::{Error, Result};

/// A series' labels, and one `[time, value]` of it.
type Sample<'a> = (&'a Value, &'a Value);

/// How many series the body of a successful query has, and their samples; or why it cannot be used.
fn read(answer: &Value) -> Result<(usize, Vec<Sample<'_>>), String> {
    // Thanos, and Prometheus up to 2.53, list advice about a sound answer among the warnings.
    let is_advice =
        |warning: &&Value| warning.as_str().is_some_and(|text| text.starts_with("PromQL info:"));
    if let Some(warning) =
        answer["warnings"].as_array().into_iter().flatten().find(|warning| !is_advice(warning))
    {
        return Err(format!("may have incomplete data: {warning}"));
    }
    let result = &answer["data"]["result"];
    match (answer["data"]["resultType"].as_str(), result.as_array()) {
        _ if answer["isPartial"] == true => Err("got a partial answer".into()),
        _ if answer["status"] != "success" => Err("got no query result".into()),
        (Some("scalar"), _) => Ok((1, vec![(&Value::Null, result)])),
        (Some("vector" | "matrix"), Some(all)) => {
            Ok((all.len(), all.iter().flat_map(samples).collect()))
        }
        _ => Err("gives no number".into()),
    }
}

/// The one value that `compare` takes from an answer. `None` if the cell has none.
pub fn only_value(query: &str, answer: &Value) -> Result<Option<f64>> {
    let (_, samples) = read(answer).map_err(|why| Error::external(format!("`{query}` {why}")))?;
    match samples[..] {
        [] => Ok(None),
        [(_, sample)] => Ok(sample[1]
            .as_str()
            .and_then(|text| text.parse().ok())
            .filter(|value: &f64| value.is_finite())),
        _ => Err(Error::usage(format!(
            "`{query}` gives {} values, and `compare` takes one",
            samples.len()
        ))
        .hint("put it inside avg(), max() or sum()")),
    }
}

/// Judges the body of a successful instant query.
pub fn judge(bounds: &Prometheus, query: &str, answer: &Value) -> Verdict {
    let undecided = |why: String| Verdict::Undecided(format!("`{query}` {why}"));
    let (series, samples) = match read(answer) {
        Ok(found) => found,
        Err(why) => return undecided(why),
    };
    let mut gap = None;
    for (labels, sample) in &samples {
        let text = sample[1].as_str().unwrap_or("no number");
        let whose = if series > 1 { format!(" for {labels}") } else { String::new() };
        let broken = match (text.parse().unwrap_or(f64::NAN), bounds.min, bounds.max) {
            (value, ..) if !value.is_finite() => {
                gap = gap.or_else(|| Some(format!("is {text}{whose}")));
                continue;
            }
            (value, Some(min), _) if value < min => format!("below the minimum of {min}"),
            (value, _, Some(max)) if value > max => format!("above the maximum of {max}"),
            _ => continue,
        };
        return Verdict::Failed(format!("`{query}` is {text}{whose}, {broken}"));
    }
    match (gap, bounds.series) {
        _ if samples.is_empty() => undecided("matches no series".into()),
        (Some(gap), _) => undecided(gap),
        (_, Some(wanted)) if wanted.get() != series => {
            undecided(format!("matches {series} series, not {wanted}"))
        }
        _ => Verdict::Healthy,
    }
}

/// A series' samples, each with its labels. A native histogram gives one that is no number.
fn samples(series: &Value) -> Vec<Sample<'_>> {
    let all = series["values"].as_array().map_or(std::slice::from_ref(&series["value"]), |all| all);
    all.iter().map(|sample| (&series["metric"], sample)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdict(bounds: &str, values: &[&str], warnings: &[&str]) -> Verdict {
        let bounds = toml_edit::de::from_str(&format!("url = ''\nquery = ''\n{bounds}")).unwrap();
        let result: Vec<_> =
            values.iter().map(|v| json!({"metric": {}, "value": [1, v]})).collect();
        let data = json!({"resultType": "vector", "result": result});
        judge(&bounds, "q", &json!({"status": "success", "data": data, "warnings": warnings}))
    }

    #[test]
    fn bounds_are_inclusive_and_any_series_can_break_them() {
        assert_eq!(verdict("min = 0\nmax = 1", &["0", "1"], &[]), Verdict::Healthy);
        assert!(matches!(verdict("max = 1", &["NaN", "0", "+Inf", "2"], &[]), Verdict::Failed(_)));
        assert!(matches!(verdict("min = 1", &["0.5"], &[]), Verdict::Failed(_)));
    }

    #[test]
    fn advice_is_no_doubt_and_hides_none() {
        let advice = "PromQL info: metric might not be a counter";
        assert_eq!(verdict("max = 1", &["0"], &[advice]), Verdict::Healthy);
        assert!(matches!(
            verdict("max = 1", &["0"], &[advice, "a store is down"]),
            Verdict::Undecided(_)
        ));
    }

    #[test]
    fn missing_or_doubtful_data_decides_nothing() {
        for verdict in [
            verdict("max = 1", &[], &[]),
            verdict("max = 1", &["0", "NaN"], &[]),
            verdict("max = 1", &["-Inf"], &[]),
            verdict("max = 1", &["+Inf"], &[]),
            verdict("min = 1", &["+Inf"], &[]),
            verdict("max = 1", &["0"], &["a store is down"]),
            verdict("max = 1\nseries = 2", &["0"], &[]),
        ] {
            assert!(matches!(verdict, Verdict::Undecided(_)), "{verdict:?}");
        }
    }
}
