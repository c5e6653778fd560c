/**
 * Lists refresh under the pointer, so no decision is made by one click on a row. It is confirmed in
 * a dialog, which names what it is about and holds still.
 */
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { errorBody } from "../../../protocol/errors.ts";
import { Note, type Tone } from "../../shared/components.tsx";
import { Store, useStore } from "../store.ts";

const TOAST_MS = 6000;
const NOTE_CHARS = 500;

interface Prompt {
  title: string;
  body: ComponentChildren;
  /** Offers a field named `note`. */
  noteLabel?: string;
  confirm: string;
  danger?: boolean;
  /** Announced once `run` has succeeded. */
  done?: string;
  /** Gets the fields that were filled in. */
  run(fields: Partial<Record<string, FormDataEntryValue>>): Promise<unknown>;
}

const prompt = new Store<Prompt | undefined>(undefined);
const toast = new Store<{ text: string; tone: Tone } | undefined>(undefined);

export const ask = (question: Prompt) => prompt.set(question);
export const announce = (text: string, tone: Tone = "good") => toast.set({ text, tone });

export function Prompts() {
  const [question, news] = [useStore(prompt), useStore(toast)];
  // A question put to one key is not left for the next.
  useEffect(() => () => prompt.set(undefined), []);
  useEffect(() => {
    const timer = news && setTimeout(() => toast.set(undefined), TOAST_MS);
    return () => clearTimeout(timer);
  }, [news]);
  return (
    <>
      {question && <Dialog {...question} />}
      <div class="toast" role="status">
        {news && (
          <Note tone={news.tone} icon={news.tone === "good" ? "check" : "alert"}>
            {news.text}
          </Note>
        )}
      </div>
    </>
  );
}

function Dialog(question: Prompt) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [busy, setBusy] = useState(false);
  const [refusal, setRefusal] = useState<string>();
  useLayoutEffect(() => dialog.current?.showModal(), []);

  const submit = async (form: HTMLFormElement) => {
    setBusy(true);
    try {
      await question.run(Object.fromEntries([...new FormData(form)].filter(([, value]) => value)));
      if (question.done) announce(question.done);
      dialog.current?.close();
    } catch (error) {
      const { message } = errorBody(error);
      if (dialog.current) setRefusal(message);
      else announce(message, "bad");
      setBusy(false);
    }
  };
  return (
    <dialog ref={dialog} aria-label={question.title} onClose={() => prompt.set(undefined)}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void submit(event.currentTarget);
        }}
      >
        <h2>{question.title}</h2>
        {question.body}
        {question.noteLabel && (
          <label class="field">
            {question.noteLabel} (optional)
            <input name="note" maxLength={NOTE_CHARS} autocomplete="off" />
          </label>
        )}
        <Refusal text={refusal} />
        <footer>
          <button type="button" class="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button class={`button ${question.danger ? "danger" : "primary"}`} disabled={busy}>
            {question.confirm}
          </button>
        </footer>
      </form>
    </dialog>
  );
}

export function Refusal({ text }: { text: string | undefined }) {
  if (!text) return null;
  return (
    <div role="alert">
      <Note tone="bad" icon="alert">
        {text}
      </Note>
    </div>
  );
}
