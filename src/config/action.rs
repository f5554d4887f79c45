//! Everything that a key can do, with its words in `config.toml` and the help, and the work that it waits for.

/// Where a key is in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Anywhere,
    Lists,
    Dataset,
    Model,
    Diagnostics,
    /// The Variogram view of Diagnostics.
    Variogram,
    Comparison,
    /// The editor of a column's levels.
    Levels,
    Popups,
    Typing,
}

impl Context {
    /// The contexts by their names in `config.toml`, in the order of the help.
    pub const ALL: [(&str, Context); 10] = [
        ("dataset", Context::Dataset),
        ("model", Context::Model),
        ("diagnostics", Context::Diagnostics),
        ("comparison", Context::Comparison),
        ("lists", Context::Lists),
        ("anywhere", Context::Anywhere),
        ("variogram", Context::Variogram),
        ("levels", Context::Levels),
        ("typing", Context::Typing),
        ("popups", Context::Popups),
    ];

    /// Whether a key of this context is found before the same key of `other`.
    pub(super) fn hides(self, other: Context) -> bool {
        match (self, other) {
            (Context::Anywhere | Context::Typing, _) => self == other,
            (_, Context::Anywhere | Context::Lists)
            | (Context::Variogram, Context::Diagnostics)
            | (Context::Levels, Context::Popups) => true,
            _ => self == other,
        }
    }
}

pub struct Words {
    pub context: Context,
    /// The action's name in `config.toml`.
    pub name: &'static str,
    pub about: &'static str,
}

/// Something that an action's meaning depends on. While it is being worked out, the action's key is held back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The end of every statement in the queue.
    Statements,
    /// The end of every statement, and the fit of the draft.
    Fit,
    /// The current dataset.
    Data,
    /// The current dataset, if the Dataset pane has the focus.
    Columns,
    ColumnSummaries,
    /// The roles of the columns.
    Roles,
    /// The family that the response suggests.
    Family,
    /// Whether there is a draft to keep, and whether it repeats a model or finds no fit.
    Draft,
    /// What the focused view shows.
    View,
    /// What the focused view shows, unless the view is of the dataset, which is searched directly.
    Text,
    /// The rows of Checks or of Predict, if one of them has the focus.
    List,
    /// Which views the focused pane has.
    Tabs,
    /// The findings, and the notes of the other panes in sight.
    Remedies,
    /// The model or the marked columns that a search among terms would start from.
    SearchStart,
    /// The path of a search, if Steps has the focus.
    Steps,
    /// Whether a curve finds no fit, so that the Model pane tunes its starting values.
    Tuner,
    /// A variogram model to nudge.
    VariogramModel,
}

macro_rules! actions {
    ($($context:ident $shared:tt { $($action:ident $name:literal $about:literal $own:tt,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action { $($($action,)*)* }

        impl Action {
            pub const ALL: &[Action] = &[$($(Action::$action,)*)*];

            pub fn words(self) -> Words {
                match self {
                    $($(Action::$action => Words { context: Context::$context, name: $name, about: $about },)*)*
                }
            }

            pub fn waits_for(self) -> impl Iterator<Item = Wait> {
                use Wait::*;
                let lists: [&'static [Wait]; 2] = match self {
                    $($(Action::$action => [&$shared, &$own],)*)*
                };
                lists.into_iter().flatten().copied()
            }
        }
    };
}

// The brackets hold what a key waits for: first all keys of a context, and then each by itself.
actions! {
    Anywhere [] {
        Keep "keep" "keep the draft" [Draft, Steps],
        Remedy "remedy" "run a note's remedy" [View, Remedies],
        Kind "kind" "kind of model, options" [Roles, Family, ColumnSummaries],
        Stepwise "stepwise" "search among terms" [SearchStart],
        Pin "pin" "pin a term, or unpin it" [Columns, View],
        Experiment "experiment" "the experiment form" [Roles, Family],
        Prompt "prompt" "type a statement" [],
        Undo "undo" "undo a statement" [Statements],
        Redo "redo" "redo it" [Statements],
        Open "open" "open a file" [Roles],
        Write "write" "write the view to a file" [Fit, List],
        Save "save" "save the session" [],
        Copy "copy" "copy the view" [View, List],
        Dataset "dataset" "go to Dataset" [],
        Model "model" "go to Model" [],
        Diagnostics "diagnostics" "go to Diagnostics" [],
        Comparison "comparison" "go to Comparison" [],
        NextPane "next_pane" "next pane" [],
        PreviousPane "previous_pane" "previous pane" [],
        NextView "next_view" "next view" [Tabs],
        PreviousView "previous_view" "previous view" [Tabs],
        Zoom "zoom" "zoom in or out" [],
        Help "help" "this help" [],
        Cancel "cancel" "close, or stop work" [],
        Suspend "suspend" "to the shell, until fg" [],
        Quit "quit" "close, or quit" [],
    }
    Lists [Columns, Steps, Tuner] {
        Down "down" "down" [List],
        Up "up" "up" [List],
        Left "left" "left" [Tabs],
        Right "right" "right" [Tabs],
        First "first" "first row" [List],
        Last "last" "last row" [List],
        PageDown "page_down" "a page down" [List],
        PageUp "page_up" "a page up" [List],
        HalfPageDown "half_page_down" "half a page down" [List],
        HalfPageUp "half_page_up" "half a page up" [List],
        Search "search" "search" [List, Text],
        SearchAgain "search_again" "find the next match" [List, Text],
    }
    Dataset [Roles] {
        Response "response" "mark the response" [],
        AddResponse "add_response" "mark one more response" [],
        Predictor "predictor" "add or take out a predictor" [],
        Interaction "interaction" "cross it with the others" [],
        Group "group" "fit each of its groups" [],
        Coordinate "coordinate" "mark a coordinate" [],
        Transform "transform" "transform or retype it" [ColumnSummaries],
        EditColumn "edit_column" "mend, rename, derive, tidy" [ColumnSummaries],
        Tests "tests" "t test, chi-square, table 1" [ColumnSummaries],
        Filter "filter" "keep only some rows" [],
        Sort "sort" "sort by it: up, down, off" [],
        Switch "switch" "turn to another dataset" [],
    }
    Model [Tuner] {
        Edit "edit" "edit the formula" [Fit],
        Drop "drop" "drop the selected term" [View],
        Predict "predict" "type values to predict" [View],
        Vary "vary" "next ANOVA type or factor" [View],
        Branch "branch" "search on from this step" [View],
        Less "less" "a starting value 1% down" [View],
        More "more" "a starting value 1% up" [View],
        Set "set" "type a starting value" [View],
    }
    Diagnostics [View] {
        NextPoint "next_point" "next point, extremes first" [],
        PreviousPoint "previous_point" "the point before" [],
        Row "row" "its row in the grid" [],
        Exclude "exclude" "fit again without it" [],
        Finding "finding" "a finding with its plot" [Remedies],
        Plots "plots" "choose among all plots" [],
        LogAxes "log_axes" "log axes: x, y, both, off" [],
    }
    Variogram [] {
        NextParameter "next_parameter" "next parameter" [],
        PreviousParameter "previous_parameter" "the one before" [],
        Raise "raise" "nudge it up" [VariogramModel],
        Lower "lower" "nudge it down" [VariogramModel],
        Directions "directions" "four directions, or all" [],
        FitToBins "fit" "fit to the points again" [],
        FitByCrossValidation "fit_errors" "fit by cross-validation" [View],
        Krige "krige" "map by kriging" [View],
        KeepVariogram "keep_model" "keep the variogram model" [View],
    }
    Comparison [View] {
        Use "use" "make the model current" [],
        Mark "mark" "mark or unmark it" [],
        Test "test" "test the marked models" [],
        Order "order" "sort by a column" [],
        Remove "remove" "remove the model" [],
    }
    Levels [] {
        MarkLevel "mark_level" "mark or unmark it" [],
        Merge "merge" "merge the marked levels" [],
        MergeAlike "merge_alike" "merge by case and spaces" [],
        RenameLevel "rename_level" "rename it" [],
        MoveUp "move_up" "move it up" [],
        MoveDown "move_down" "move it down" [],
        Reference "reference" "make it the reference" [],
    }
    Popups [] {
        Choose "choose" "choose from a menu" [],
    }
    Typing [] {
        Submit "submit" "run it" [],
        Complete "complete" "complete the word" [Data],
        CompleteBack "complete_back" "the one before" [Data],
        Older "older" "an older statement" [],
        Newer "newer" "a newer one" [],
    }
}
