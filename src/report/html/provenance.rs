//! Where a page came from, with no word of its author's folders.

use crate::data::Description;
use crate::error::Setting;
use crate::posterior::Average;
use crate::report::results::{Results, View};
use crate::spec::NamedQuantity;

fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit(['/', '\\']).next().unwrap_or(path)
}

pub(super) fn without_folders(table: &Description) -> Description {
    Description { files: table.files.iter().map(|file| file_name(file).to_owned()).collect(), ..table.clone() }
}

impl Results {
    /// The command that writes this page.
    pub(super) fn command(&self) -> Option<String> {
        let files = self.run.table.as_ref().map_or(&[][..], |table| &table.files);
        let (mut command, mut previous) = (String::new(), "");
        for (place, piece) in self.run.command.as_ref()?.split('\'').enumerate() {
            for word in piece.split_inclusive(|letter| letter == ' ' && place % 2 == 0) {
                let (flag, value) =
                    word.split_at(word.find('=').filter(|_| word.starts_with('-')).map_or(0, |end| end + 1));
                let takes_file = [flag, previous]
                    .iter()
                    .any(|own| ["study", "compare", "memberships"].contains(&own.trim_matches(['-', '=', ' '])));
                let is_table = value.contains('/') && files.iter().any(|file| file.starts_with(value.trim_end()));
                let path = if takes_file || is_table { file_name(value.trim_end()) } else { value.trim_end() };
                command.extend([flag, path, &value[value.trim_end().len()..]]);
                previous = word;
            }
            command.push('\'');
        }
        command.pop();
        let View { selection, quantities, top, .. } = &self.view;
        for NamedQuantity { query, .. } in quantities {
            command += &format!(" {} '{}'", Setting("query"), query.replace('\'', "'\\''"));
        }
        let average =
            (selection.average != Average::Posterior).then(|| format!("{:?}", selection.average).to_lowercase());
        let (window, top) =
            (selection.window.map(|ratio| ratio.to_string()), top.filter(|&top| top != 10).map(|top| top.to_string()));
        for (name, value) in
            [("average", average), ("window", window), ("top", top), ("razor", selection.razor.then(String::new))]
        {
            let flag = format!(" {}", Setting(name));
            let Some(value) = value else { continue };
            match command.split_once(&format!("{flag} ")).filter(|_| !value.is_empty()) {
                Some((before, after)) => {
                    command = format!("{before}{flag} {value}{}", &after[after.find(' ').unwrap_or(after.len())..])
                }
                None if command.contains(&flag) => {}
                None => command += format!("{flag} {value}").trim_end(),
            }
        }
        Some(format!("{command} {} report.html", Setting("report")))
    }
}
