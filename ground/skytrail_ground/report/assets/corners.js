// Turns four taps on the first frame into the value of --corners.
const marking = document.getElementById("corners");
if (marking) {
  const picture = marking.querySelector("svg"), command = marking.querySelector("code");
  let corners = [];
  marking.querySelector("span").hidden = false;
  picture.onclick = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
    corners = [...(corners.length < 4 ? corners : []), [Math.round(x), Math.round(y)]];
    const crosses = corners.map((corner) => `M${corner}m-8 0h16m-8-8v16`).join("");
    picture.firstChild.setAttribute("d", `${crosses}M${corners.join(" ")}${corners.length === 4 ? "z" : ""}`);
    command.textContent = `--corners ${corners} --size LENGTHxWIDTH --overwrite`;
    command.parentNode.hidden = corners.length < 4;
  };
}
