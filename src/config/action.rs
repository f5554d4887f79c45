//! Everything that a key can do, with the words that `config.toml`, the hint line and the help use for it.

/// Where a key is in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Anywhere,
    Lists,
    Dataset,
    Model,
    Diagnostics,
    /// In that view of Diagnostics.
    Variogram,
    Comparison,
    Popups,
    Typing,
}

impl Context {
    /// By their names in `config.toml`, in the order of the help.
    pub const ALL: [(&str, Context); 9] = [
        ("dataset", Context::Dataset),
        ("model", Context::Model),
        ("diagnostics", Context::Diagnostics),
        ("comparison", Context::Comparison),
        ("lists", Context::Lists),
        ("anywhere", Context::Anywhere),
        ("variogram", Context::Variogram),
        ("typing", Context::Typing),
        ("popups", Context::Popups),
    ];

    /// Whether a key of this context is found before the same key of `other`.
    pub(super) fn hides(self, other: Context) -> bool {
        match (self, other) {
            (Context::Anywhere | Context::Typing, _) => self == other,
            (_, Context::Anywhere | Context::Lists) | (Context::Variogram, Context::Diagnostics) => true,
            _ => self == other,
        }
    }
}

pub struct Words {
    pub context: Context,
    /// In `config.toml`.
    pub name: &'static str,
    pub about: &'static str,
}

macro_rules! actions {
    ($($context:ident { $($action:ident $name:literal $about:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action { $($($action,)*)* }

        impl Action {
            pub const ALL: &[Action] = &[$($(Action::$action,)*)*];

            pub fn words(self) -> Words {
                match self {
                    $($(Action::$action => Words { context: Context::$context, name: $name, about: $about },)*)*
                }
            }
        }
    };
}

actions! {
    Anywhere {
        Keep "keep" "keep the draft",
        Remedy "remedy" "run a note's remedy",
        Kind "kind" "kind of model, options",
        Stepwise "stepwise" "search among terms",
        Prompt "prompt" "type a statement",
        Undo "undo" "undo a statement",
        Redo "redo" "redo it",
        Open "open" "open a file",
        Write "write" "write the view to a file",
        Save "save" "save the session",
        Copy "copy" "copy the view",
        Dataset "dataset" "go to Dataset",
        Model "model" "go to Model",
        Diagnostics "diagnostics" "go to Diagnostics",
        Comparison "comparison" "go to Comparison",
        NextPane "next_pane" "next pane",
        PreviousPane "previous_pane" "previous pane",
        NextView "next_view" "next view",
        PreviousView "previous_view" "previous view",
        Zoom "zoom" "zoom in or out",
        Help "help" "this help",
        Cancel "cancel" "close, or stop work",
        Suspend "suspend" "to the shell, until fg",
        Quit "quit" "close, or quit",
    }
    Lists {
        Down "down" "down",
        Up "up" "up",
        Left "left" "left",
        Right "right" "right",
        First "first" "first row",
        Last "last" "last row",
        PageDown "page_down" "a page down",
        PageUp "page_up" "a page up",
        HalfPageDown "half_page_down" "half a page down",
        HalfPageUp "half_page_up" "half a page up",
        Search "search" "search",
        SearchAgain "search_again" "find the next match",
    }
    Dataset {
        Response "response" "mark the response",
        Predictor "predictor" "add or take out a predictor",
        Interaction "interaction" "cross it with the others",
        Group "group" "fit each of its groups",
        Coordinate "coordinate" "mark a coordinate",
        Transform "transform" "transform or retype it",
        Filter "filter" "keep only some rows",
        Sort "sort" "sort by it: up, down, off",
        Switch "switch" "turn to another dataset",
    }
    Model {
        Edit "edit" "edit the formula",
        Drop "drop" "drop the selected term",
        Predict "predict" "type values to predict",
        Vary "vary" "next ANOVA type or factor",
        Branch "branch" "search on from this step",
        Less "less" "a starting value 1% down",
        More "more" "a starting value 1% up",
        Set "set" "type a starting value",
    }
    Diagnostics {
        NextPoint "next_point" "next point, extremes first",
        PreviousPoint "previous_point" "the point before",
        Row "row" "its row in the grid",
        Exclude "exclude" "fit again without it",
        Plots "plots" "choose among all plots",
    }
    Variogram {
        NextKnob "next_parameter" "next parameter",
        PreviousKnob "previous_parameter" "the one before",
        Raise "raise" "nudge it up",
        Lower "lower" "nudge it down",
        Directions "directions" "four directions, or all",
        FitBins "fit" "fit to the points again",
        FitErrors "fit_errors" "fit by cross-validation",
        Krige "krige" "map by kriging",
        KeepVariogram "keep_model" "keep the variogram model",
    }
    Comparison {
        Use "use" "make the model current",
        Mark "mark" "mark or unmark it",
        Test "test" "test the marked models",
        Order "order" "sort by a column",
        Remove "remove" "remove the model",
    }
    Popups {
        Choose "choose" "choose from a menu",
    }
    Typing {
        Submit "submit" "run it",
        Complete "complete" "complete the word",
        CompleteBack "complete_back" "the one before",
        Older "older" "an older statement",
        Newer "newer" "a newer one",
    }
}
