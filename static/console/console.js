// Keyboard shortcuts and a few conveniences. Deciding is always a plain form post.

// A key follows a link, but only focuses a button: a stray letter must never approve a change.
document.addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("textarea, select, input:not([type=checkbox])");
  if (event.key === "Escape" && isTyping) event.target.blur();
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (target) {
    event.preventDefault();
    const needed = target.form?.elements[target.dataset.needs];
    if (target.matches("a")) target.click();
    else (needed && !needed.value.trim() ? needed : target).focus();
  } else if (event.key === "j" || event.key === "k") {
    const items = [...document.querySelectorAll("[data-item]")];
    items[items.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1)]?.focus();
  } else if (event.key === "x") {
    event.target.closest("li")?.querySelector("[type=checkbox]")?.click();
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
  if (target.matches("[data-selects-all]")) {
    for (const box of target.form.querySelectorAll("[name=_selected_action]")) {
      box.checked = target.checked;
    }
  }
});

document.addEventListener("click", (event) => {
  const question = event.target.closest("[data-confirm]")?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();

  const button = event.target.closest("[data-copies]");
  if (button) {
    // Not `navigator.clipboard`, which plain HTTP does not have.
    getSelection().selectAllChildren(document.getElementById(button.dataset.copies));
    if (document.execCommand("copy")) button.textContent = "Copied";
  }
});
