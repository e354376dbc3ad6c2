import type { Thread, ThreadInfo } from "@runwire/client";
import { useRunwire } from "@runwire/client/react";
import { ChevronLeft, ChevronRight, Ellipsis, History } from "lucide-react";
import { use, useCallback, useState } from "react";
import { linkTo } from "../shell/route";
import { Directory } from "../shell/session";
import { Button, Failure, IconButton } from "../ui/controls";
import { useAttempt, useLoaded } from "../ui/hooks";

interface BranchesProps {
  thread: Thread;
  runId: string | null;
  idle: boolean;
  attempt(work: () => Promise<unknown>): unknown;
}

export function Branches({ thread, runId, idle, attempt }: BranchesProps) {
  const client = useRunwire();
  // biome-ignore lint/correctness/useExhaustiveDependencies: only a run makes or changes a branch.
  const load = useCallback(
    () => client.branches(thread.id, { limit: 1000 }),
    [client, thread, runId, idle],
  );
  const branches = useLoaded(load).data?.items ?? [];
  const at = branches.findIndex(({ current }) => current);
  if (branches.length < 2) return null;
  const toward = (step: number) => {
    const branch = branches[at + step];
    return {
      disabled: !idle || !branch,
      onClick: () => branch && attempt(() => thread.switchBranch(branch.id)),
    };
  };
  return (
    <div className="branches row small muted">
      <IconButton icon={ChevronLeft} label="Previous branch" {...toward(-1)} />
      <span className="figure">
        Branch {at + 1} of {branches.length}
      </span>
      <IconButton icon={ChevronRight} label="Next branch" {...toward(1)} />
    </div>
  );
}

const showModal = (dialog: HTMLDialogElement | null) => dialog?.showModal();

function Settings({
  info,
  onChange,
  onClose,
}: {
  info: ThreadInfo;
  onChange(): void;
  onClose(): void;
}) {
  const client = useRunwire();
  const { reload } = use(Directory);
  const [name, setName] = useState(info.name ?? "");
  const [sure, setSure] = useState(false);
  const { attempt, pending, error } = useAttempt();
  const change = (changes: { name?: string | null; archived?: boolean }) =>
    attempt(async () => {
      await client.updateThread(info.id, changes);
      await reload();
      onChange();
      onClose();
    });
  const remove = () =>
    attempt(async () => {
      await client.deleteThread(info.id);
      location.replace("#/");
      await reload();
    });
  return (
    <dialog
      className="card"
      ref={showModal}
      aria-label="Thread settings"
      closedby="any"
      onClose={onClose}
    >
      <form className="stack" action={() => void change({ name: name.trim() || null })}>
        <h2>Thread settings</h2>
        <input
          className="input"
          aria-label="Name"
          placeholder="Name"
          value={name}
          onChange={({ target }) => setName(target.value)}
        />
        <p className="small muted plain">
          Id: <code>{info.id}</code>
        </p>
        <Failure error={error} />
        <fieldset className="row" disabled={pending}>
          <Button className="danger" onClick={sure ? remove : () => setSure(true)}>
            {sure ? "Delete for good" : "Delete"}
          </Button>
          <Button onClick={() => change({ archived: !info.archived })}>
            {info.archived ? "Unarchive" : "Archive"}
          </Button>
          <span className="grow" />
          <Button type="submit" className="primary">
            Save
          </Button>
        </fieldset>
      </form>
    </dialog>
  );
}

export function ThreadTools({ info, onChange }: { info: ThreadInfo; onChange(): void }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <a
        className="icon-button"
        href={linkTo("replay", info.id)}
        aria-label="Replay"
        title="Replay"
      >
        <History />
      </a>
      <IconButton icon={Ellipsis} label="Thread settings" onClick={() => setOpen(true)} />
      {open && <Settings info={info} onChange={onChange} onClose={() => setOpen(false)} />}
    </>
  );
}
