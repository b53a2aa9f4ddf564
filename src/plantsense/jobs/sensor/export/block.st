{% set count = block.inputs | length %}
{% set history = block.setting("HistorySteps") | int %}
{% macro array(name, field) %}
    {{ name }} : ARRAY[1..{{ count }}] OF LREAL := [{{ block.inputs | map(attribute=field) | map("real") | join(", ") }}];
{%- endmacro %}
{% macro input(each, number) %}{{ each.tag | identifier("In" ~ number) }}{% endmacro %}
(*
{% for remark in remarks %}
    {{ remark | comment }}
{% endfor %}

    Call the block exactly once every {{ period }}. That is one step. Give it the mean of each
    input over the step, in the units below.
    For a lab result, set LabNew for one step, with LabValue and LabAge. A second result for the
    sample of the last result replaces that result.
*)
FUNCTION_BLOCK {{ block.target | identifier("Sensor") }}
VAR_INPUT
{% for each in block.inputs %}
    {{ input(each, loop.index) }} : LREAL; (* {{ [each.tag, each.unit, each.note] | select | join("; ") | comment }} *)
    Ok{{ loop.index }} : BOOL := TRUE; (* FALSE if that reading is bad *)
{% endfor %}
    Running : BOOL := TRUE; (* {{ (block.condition or "FALSE while the plant is stopped") | comment }} *)
    LabNew : BOOL := FALSE;
    LabValue : LREAL;
    LabAge : DINT; (* The sample was taken so many steps before this one: at least 1 *)
END_VAR
VAR_OUTPUT
    Estimate : LREAL; (* It keeps its last value while the status is bad *)
    Status : INT; (* 0 good, 1 uncertain, 2 bad *)
    Bias : LREAL;
    LabUsed : BOOL; (* Whether the last result changed the bias *)
END_VAR
VAR CONSTANT
{% for each in block.settings if not each.name.startswith(("Start", "History")) %}
    {{ each.name }} : LREAL := {{ each.value | real }}; (* {{ each.meaning }} *)
{% endfor %}
END_VAR
VAR RETAIN
    Level : LREAL := {{ block.setting("StartLevel") | real }}; (* The part of the bias that stays *)
    Recent : LREAL := {{ block.setting("StartRecent") | real }}; (* The part that fades, at the last sample *)
    Age : LREAL := {{ block.setting("StartAge") | real }}; (* Steps since that sample *)
    SetAside : LREAL := {{ block.setting("StartSetAside") | real }}; (* Its error if it was set aside *)
END_VAR
VAR
    (* One entry for each input *)
{{ array("Weight", "weight") }}
{{ array("StartValue", "start_value") }}
{{ array("Lowest", "bad_below") }}
{{ array("Highest", "bad_above") }}
{{ array("Low", "clamp_low") }}
{{ array("High", "clamp_high") }}
{{ array("FrozenAfter", "frozen_after_steps") }}
{{ array("RestLow", "rest_low") }}
{{ array("RestHigh", "rest_high") }}
{{ array("RestTolerance", "rest_tolerance") }}
    Reading, Held, Repeats, Clamped : ARRAY[1..{{ count }}] OF LREAL;
    Ok : ARRAY[1..{{ count }}] OF BOOL;
{% for each in block.signals %}
    {{ each.signal }} : LREAL;
    {% if each.dead_time_steps %}
    Line{{ loop.index }} : ARRAY[0..{{ each.dead_time_steps - 1 }}] OF LREAL;
    Place{{ loop.index }} : DINT;
    {% endif %}
{% endfor %}
    (* The formula's value at earlier steps, for results that come late *)
    History : ARRAY[0..{{ history - 1 }}] OF LREAL;
    HasHistory : ARRAY[0..{{ history - 1 }}] OF BOOL;
    Now, K : DINT;
    (* The bias before the last result, and the age of that result's sample *)
    OldLevel, OldRecent, OldAge, OldSetAside : LREAL;
    LastLabAge : LREAL := 1.0E+30;
    Formula, Total, Input, LabError, SampleAge, Missing, Doubtful, Unsettled : LREAL;
    Started, Resting : BOOL;
END_VAR

Age := Age + 1.0;
OldAge := OldAge + 1.0;
LastLabAge := LastLabAge + 1.0;

(* The bias update *)
IF LabNew THEN
    LabUsed := LabAge >= 1 AND LabAge <= {{ history }} AND LabValue >= RangeLow AND LabValue <= RangeHigh;
    IF LabUsed THEN
        K := (Now + {{ history }} - LabAge) MOD {{ history }};
        LabUsed := HasHistory[K];
    END_IF;
    IF LabUsed THEN
        SampleAge := DINT_TO_LREAL(LabAge);
        IF ABS(SampleAge - LastLabAge) < 0.5 THEN
            Level := OldLevel;
            Recent := OldRecent;
            Age := OldAge;
            SetAside := OldSetAside;
        END_IF;
        OldLevel := Level;
        OldRecent := Recent;
        OldAge := Age;
        OldSetAside := SetAside;
        LastLabAge := SampleAge;
        Recent := Recent * EXP(-MAX(Age - SampleAge, 0.0) / FadeSteps);
        Age := MIN(Age, SampleAge);
{% if block.is_log %}
        LabError := LN(SEL(LabValue > 0.0, LogFloor, LabValue)) - History[K] - Level - Recent;
{% else %}
        LabError := LabValue - History[K] - Level - Recent;
{% endif %}
        IF ABS(LabError) <= ErrorLimit THEN
            Level := Level + LevelGain * LabError;
            Recent := Recent + RecentGain * LabError;
            SetAside := 0.0;
        ELSIF LabError * SetAside > 0.0 THEN
            (* A second large error on the same side is a real shift *)
            Level := Level + LabError;
            SetAside := 0.0;
        ELSE
            SetAside := LabError;
            LabUsed := FALSE;
        END_IF;
    END_IF;
END_IF;
Bias := Level + Recent * EXP(-Age / FadeSteps);

Status := 2;
IF Running THEN
{% for each in block.inputs %}
    Reading[{{ loop.index }}] := {{ input(each, loop.index) }};
    Ok[{{ loop.index }}] := Ok{{ loop.index }};
{% endfor %}

    (* A bad reading is replaced by the last good one *)
    Missing := 0.0;
    Doubtful := 0.0;
    FOR K := 1 TO {{ count }} DO
        IF NOT Started THEN
            Held[K] := StartValue[K];
            Repeats[K] := -1.0;
        END_IF;
        IF Ok[K] AND Reading[K] >= Lowest[K] AND Reading[K] <= Highest[K] THEN
            Repeats[K] := SEL(Reading[K] = Held[K], 0.0, Repeats[K] + 1.0);
            Held[K] := Reading[K];
            Resting := MIN(ABS(Held[K] - RestLow[K]), ABS(Held[K] - RestHigh[K])) <= RestTolerance[K];
            IF (Repeats[K] >= FrozenAfter[K] AND NOT Resting) OR Held[K] < Low[K] OR Held[K] > High[K] THEN
                Doubtful := Doubtful + Weight[K];
            END_IF;
        ELSE
            Missing := Missing + Weight[K];
        END_IF;
        Clamped[K] := LIMIT(Low[K], Held[K], High[K]);
    END_FOR;
{% for each in block.signals %}

    (* {{ each.tag | comment }}: dead time {{ "%g" % each.dead_time_s }} s, filter time {{ "%g" % each.filter_time_s }} s *)
    Input := Clamped[{{ block.input_of(each) + 1 }}] - ({{ each.centre | real }});
    IF NOT Started THEN
        {{ each.signal }} := Input;
    {% if each.dead_time_steps %}
        FOR K := 0 TO {{ each.dead_time_steps - 1 }} DO
            Line{{ loop.index }}[K] := Input;
        END_FOR;
    {% endif %}
    END_IF;
    {% if each.dead_time_steps %}
    {{ each.signal }} := {{ each.signal }} + {{ each.filter_gain | real }} * (Line{{ loop.index }}[Place{{ loop.index }}] - {{ each.signal }});
    Line{{ loop.index }}[Place{{ loop.index }}] := Input;
    Place{{ loop.index }} := (Place{{ loop.index }} + 1) MOD {{ each.dead_time_steps }};
    {% else %}
    {{ each.signal }} := {{ each.signal }} + {{ each.filter_gain | real }} * (Input - {{ each.signal }});
    {% endif %}
{% endfor %}

    Formula := Intercept
{% for each in block.terms %}
        {{ "-" if each.coefficient < 0 else "+" }} {{ each.coefficient | abs | real }} * {{ [each.signal, each.times_signal] | select | join(" * ") }}{{ ";" if loop.last else "" }}
{% endfor %}
    Total := LIMIT(ClampLow, Formula + Bias, ClampHigh);

    IF NOT Started THEN
        Unsettled := SettlingSteps;
    END_IF;
    IF Missing <= BadAbove THEN
        Estimate := LIMIT(RangeLow, {{ "EXP(Total)" if block.is_log else "Total" }}, RangeHigh);
        Status := 0;
        IF Missing + Doubtful > UncertainAbove OR Unsettled > 0.0 OR Proven < 1.0
            OR ABS(Formula + Bias - Total) > ClampMargin OR SetAside <> 0.0 OR Age > StaleSteps THEN
            Status := 1;
        END_IF;
    END_IF;
    (* The filters need as long to recover as readings were held *)
    Unsettled := LIMIT(0.0, SEL(Missing > UncertainAbove, Unsettled - 1.0, Unsettled + 1.0), SettlingSteps);
END_IF;
Started := Running;
History[Now] := Formula;
HasHistory[Now] := Running;
Now := (Now + 1) MOD {{ history }};
END_FUNCTION_BLOCK
