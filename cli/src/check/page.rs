//! A review as one HTML page that needs no other file.

use minijinja::{Environment, Value, context};
use quiesce_model::analysis::Review;

use super::{inventory, text};

pub fn render(review: &Review) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    // The extension switches escaping on.
    templates.add_template("page.html", include_str!("page.html"))?;
    let timings: Vec<_> = review.findings.iter().map(|it| text::timing(it, review.rules)).collect();
    let page = templates.get_template("page.html")?;
    let (opening, lines) = (text::opening(review), inventory::lines(review));
    page.render(context! { opening, lines, timings, ..Value::from_serialize(review) })
}
