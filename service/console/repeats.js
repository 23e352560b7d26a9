// Makes a double click, or a key that is held down, act once.
//
// Marking a control as busy is not enough. A quick action ends between the two clicks, and the
// second one lands on what has taken the control's place: Resume, the next row, or a dialog.

const controls = "button, a, summary, input[type=checkbox]";

/** @param {Event} event */
function drop(event) {
  event.preventDefault();
  event.stopPropagation();
}

export function ignoreRepeats() {
  /** @param {MouseEvent} event */
  const onClick = (event) => {
    const isOnControl = event.target instanceof Element && event.target.closest(controls);
    if (event.detail > 1 && isOnControl) drop(event);
  };
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    const isTyping = event.target instanceof HTMLTextAreaElement;
    if (event.repeat && event.key === "Enter" && !isTyping) drop(event);
  };
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKey, { capture: true });
}
