import { useEffect, useRef } from "preact/hooks";
import type { ActionRecord } from "../../protocol/directory-records.ts";
import { errorBody } from "../../protocol/errors.ts";
import { read } from "./api.ts";
import { listLink, sessionLink, taskLink } from "./route.ts";
import { announce } from "./ui/prompt.tsx";

async function lookUp<Found>(section: string, id: string): Promise<Found | undefined> {
  try {
    return await read<Found>(`${section}/${encodeURIComponent(id)}`);
  } catch (error) {
    if (errorBody(error).code === "not_found") return undefined;
    throw error;
  }
}

/** What is not a session, a task or an action's reference is taken for a user. */
async function linkFor(text: string): Promise<string> {
  if (text.startsWith("ses_")) return sessionLink(text);
  const [task, action] = await Promise.all([
    lookUp("tasks", text),
    lookUp<ActionRecord>("actions", text.toUpperCase()),
  ]);
  const taskId = task ? text : action?.taskIds[0];
  return taskId ? taskLink(taskId) : listLink("sessions", { userId: text });
}

/** Goes from whatever a caller can quote to its record. `/` takes the focus here. */
export function Find() {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focus = (event: KeyboardEvent) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", focus);
    return () => removeEventListener("keydown", focus);
  }, []);
  const submit = async (form: HTMLFormElement) => {
    const text = input.current?.value.trim();
    try {
      if (text) location.hash = await linkFor(text);
      form.reset();
    } catch (error) {
      announce(errorBody(error).message, "bad");
    }
  };
  return (
    <form
      class="find"
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        void submit(event.currentTarget);
      }}
    >
      <input
        ref={input}
        aria-label="Find by id, reference or user"
        placeholder="Id, reference or user"
        maxLength={200}
        autocomplete="off"
        enterkeyhint="search"
      />
      <kbd aria-hidden="true">/</kbd>
    </form>
  );
}
