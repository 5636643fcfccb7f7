//! Recognises dates in text.

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

fn is_up_to(part: &str, most: u32) -> bool {
    part.len() <= 2 && part.parse().is_ok_and(|number: u32| (1..=most).contains(&number))
}

fn is_month_name(part: &str) -> bool {
    part.len() <= 9 && part.get(..3).is_some_and(|start| MONTHS.iter().any(|month| month.eq_ignore_ascii_case(start)))
}

fn is_year(part: &str) -> bool {
    [2, 4].contains(&part.len()) && part.parse::<u32>().is_ok()
}

pub(crate) fn is_date(label: &str) -> bool {
    let is_month = |part: &str| is_up_to(part, 12) || is_month_name(part);
    // SAS and Stata write 06FEB2020.
    let day = label.split([':', ' ']).next().unwrap_or(label);
    if let (Some(a), Some(b), Some(c)) = (day.get(..2), day.get(2..5), day.get(5..))
        && is_up_to(a, 31)
        && is_month_name(b)
        && is_year(c)
    {
        return true;
    }
    let mut parts = label.split(['-', '/', '.', ' ', ',', 'T']).filter(|part| !part.is_empty());
    let (Some(a), Some(b), Some(c)) = (parts.next(), parts.next(), parts.next()) else { return false };
    (a.len() == 4 && is_year(a) && is_month(b) && is_up_to(c, 31))
        || (is_year(c) && (is_up_to(a, 31) && is_month(b) || is_month(a) && is_up_to(b, 31)))
}
