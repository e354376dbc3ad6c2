import logo from "../logo.svg";
import { Button, Failure } from "../ui/controls";
import { focus } from "../ui/hooks";

export function SignIn({ failed, onToken }: { failed: boolean; onToken(token: string): void }) {
  const submit = (form: FormData) => onToken(String(form.get("token")).trim());
  return (
    <main className="gate">
      <form className="card stack" action={submit}>
        <h1 className="brand row">
          <img src={logo} alt="" />
          Sign in to Runwire
        </h1>
        <p className="muted">Paste a bearer token. It is kept in this tab, until you close it.</p>
        <input
          ref={focus}
          className="input"
          name="token"
          type="password"
          aria-label="Token"
          placeholder="Token"
          autoComplete="off"
          pattern="\s*[!-~]+\s*"
          required
        />
        <Failure error={failed && "The server refused that token. It may have expired."} />
        <Button type="submit" className="primary">
          Sign in
        </Button>
      </form>
    </main>
  );
}
